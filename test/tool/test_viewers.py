"""The svg, speedscope and firefox exports, in the programs that open them. `make viewers` installs two."""
import json
import re
import subprocess
import tempfile
import time
from collections import Counter
from contextlib import contextmanager
from pathlib import Path
from xml.etree import ElementTree

import pytest

import scenes
from browser import chromium, errors, wait_for
from dumps import HOSTILE_NAMES, Dump, hostile_dump, large_dump
from harness import BUILD, folded, need, run, selfprof

SVG = "{http://www.w3.org/2000/svg}"
MARKUP = HOSTILE_NAMES[0].decode()


@pytest.fixture(scope="module")
def driver():
    with chromium() as started:
        yield started


def viewer(path):
    path = BUILD / "viewers/node_modules" / path
    return path if path.exists() else pytest.skip(f"{path.name} is not installed; run `make viewers`")


def export(kind, path, *arguments):
    selfprof("export", "--format", kind, "-o", path, *arguments)
    assert not re.search(r"[\x00-\x09\x0b-\x1f\x7f-\x9f\u202e]", path.read_text(encoding="utf-8"))
    return path


def svg_boxes(path):
    """Each box's rectangle, by its tooltip."""
    return {group.find(f"{SVG}title").text: group.find(f"{SVG}rect").attrib
            for group in ElementTree.parse(path).iterfind(f"{SVG}g/{SVG}g")}


def test_svg_boxes_are_as_wide_as_their_time_and_lie_under_their_callers(tmp_path):
    boxes = svg_boxes(export("svg", tmp_path / "a.svg", scenes.phases(tmp_path)))
    whole, parse, copy = (boxes[title] for title in
                          ("all (1.00 s, 100.0%)", "parse (400 ms, 40.0%)", "copy (100 ms, 10.0%)"))
    assert float(parse["width"]) == pytest.approx(0.4 * float(whole["width"]))
    assert float(copy["x"]) == pytest.approx(float(parse["x"]) + 0.3 * float(whole["width"]))
    assert int(copy["y"]) > int(parse["y"])


def test_svg_carries_the_reports_warnings_and_may_be_empty(tmp_path):
    path = export("svg", tmp_path / "a.svg", Dump(lost=1234).write(tmp_path / "run/1.sprof"))
    assert svg_boxes(path) == {} and "1,234" in path.read_text()


def test_svg_leaves_out_an_idle_pool_and_says_so_unless_it_is_asked_for(tmp_path):
    folder = scenes.waits(tmp_path)
    path = export("svg", tmp_path / "a.svg", folder)
    assert "take (700 ms, 35.0%)" in svg_boxes(path) and "40.0 s of idle waits" in path.read_text()
    assert "park (40.0 s, 100.0%)" in svg_boxes(export("svg", path, "--thread", "pool", folder))


def test_svg_zooms_in_a_browser_and_hostile_names_stay_text(driver, tmp_path):
    path = export("svg", tmp_path / "a.svg", hostile_dump(tmp_path / "run/1.sprof"))
    assert f"{MARKUP} (10.0 ms, 11.1%)" in svg_boxes(path)
    driver.get(path.as_uri())
    groups = driver.find_elements("css selector", "#boxes g")
    target = next(group for group in groups if group.get_attribute("data-name") == MARKUP)
    target.click()
    assert target.find_element("css selector", "text").text == MARKUP
    assert sum(group.is_displayed() for group in groups) == 4
    assert len(driver.find_elements("css selector", "script, img")) == 1 and errors(driver) == []


def test_the_differential_graph_shows_what_grew_shrank_vanished_and_stayed(tmp_path):
    for name, counts in ("a", (1000, 3000, 1000, 2000)), ("b", (3000, 1000, 0, 2010)):
        dump = Dump(module=name)
        for function, count in zip(("grew", MARKUP, "vanished", "stayed"), counts):
            dump.sample(["main", function], count=count)
        dump.write(tmp_path / name / "1.sprof")
    selfprof("diff", "-o", tmp_path / "diff.svg", tmp_path / "a", tmp_path / "b")
    boxes = svg_boxes(tmp_path / "diff.svg")

    def redness(title):
        red, _, blue = bytes.fromhex(boxes[title]["fill"][1:])
        return red - blue

    assert redness("grew (1.00 s to 3.00 s, +2.00 s)") > 50
    assert redness(f"{MARKUP} (3.00 s to 1.00 s, -2.00 s)") < -50
    assert any(title.startswith("vanished (1.00 s to 0") and redness(title) < -50 for title in boxes)
    assert abs(redness("stayed (2.00 s to 2.01 s, +10.0 ms, within noise)")) < 10


def speedscope_stacks(document):
    names, stacks = [frame["name"] for frame in document["shared"]["frames"]], Counter()
    for profile in document["profiles"]:
        assert sum(profile["weights"]) == profile["endValue"]
        for stack, weight in zip(profile["samples"], profile["weights"], strict=True):
            stacks[";".join(names[frame] for frame in stack)] += weight
    return stacks


def test_speedscope_has_the_stacks_in_order_for_each_thread_and_event(tmp_path):
    folder = scenes.phases(tmp_path)
    document = json.loads(export("speedscope", tmp_path / "a.json", folder).read_text())
    assert [(p["name"], p["unit"], p["weights"]) for p in document["profiles"]] == [
        ("app 100: task-clock", "nanoseconds", [100e6, 300e6]),
        ("painter 102: task-clock", "nanoseconds", [450e6, 150e6]), ("app 100: page-faults", "none", [70])]
    chosen = export("speedscope", tmp_path / "a.json", "--event", "task-clock", folder)
    assert speedscope_stacks(json.loads(chosen.read_text())) == dict(folded(folder))


def test_speedscope_sums_a_long_profile_and_says_so(tmp_path):
    dump = large_dump(tmp_path / "run/1.sprof", 260_000, stacks=300)
    path = export("speedscope", tmp_path / "a.json", dump)
    assert speedscope_stacks(json.loads(path.read_text())) == dict(folded(dump))
    assert path.stat().st_size < 1 << 20 and "not in order of time" in path.read_text()


def test_speedscope_follows_its_published_schema(tmp_path):
    jsonschema = pytest.importorskip("jsonschema")
    schema = json.loads(viewer("speedscope/dist/release/file-format-schema.json").read_text())
    for source in scenes.phases(tmp_path), scenes.waits(tmp_path), hostile_dump(tmp_path / "run/1.sprof"):
        jsonschema.validate(json.loads(export("speedscope", tmp_path / "a.json", source).read_text()), schema)


def test_speedscope_itself_opens_the_export_with_hostile_names_as_text(driver, tmp_path):
    driver.get(viewer("speedscope/dist/release/index.html").as_uri())
    path = export("speedscope", tmp_path / "a.speedscope.json", hostile_dump(tmp_path / "run/1.sprof"))
    wait_for(driver, lambda: driver.find_elements("css selector", "#file"))[0].send_keys(str(path))
    wait_for(driver, lambda: MARKUP in driver.title)
    body = driver.find_element("css selector", "body")
    body.send_keys("3")
    wait_for(driver, lambda: re.search(r"10\.00ms \(100%\)\s+0\.00ns \(<?0[^)]*\)\s+main", body.text))
    assert MARKUP in body.text and not driver.find_elements("css selector", "img")


@contextmanager
def firefox_profiler(path):
    """Loads a profile into the Firefox Profiler's own command, and gives a way to question it."""
    command = [need("node"), viewer("@firefox-devtools/profiler-cli/dist/profiler-cli.js")]
    if int(re.search(r"\d+", run([command[0], "--version"]).stdout)[0]) < 20:
        pytest.skip("the Firefox Profiler's command needs a later node")
    # `load` gives its daemon only half a second to start, so the daemon is run in the foreground. The path
    # of its socket must be short.
    with tempfile.TemporaryDirectory() as folder:
        environment, session = {"PROFILER_CLI_SESSION_DIR": folder}, ["--session", "test"]
        with subprocess.Popen([*command, "--daemon", path, *session], env=environment,
                              stdout=subprocess.DEVNULL) as daemon:
            try:
                deadline = time.monotonic() + 60
                # A question asked too early deletes the files that the daemon is writing. This is the last.
                while not Path(folder, "current.txt").exists():
                    assert daemon.poll() is None and time.monotonic() < deadline
                    time.sleep(0.02)
                while (done := run([*command, "profile", "info", *session], env=environment,
                                   check=False)).returncode:
                    assert daemon.poll() is None and time.monotonic() < deadline, done.stdout + done.stderr
                yield lambda *words: json.loads(run([*command, *words, *session, "--json"],
                                                    env=environment).stdout)
            finally:
                daemon.kill()


def firefox_self_times(ask):
    return {row["name"]: row["selfSamples"] for row in ask("thread", "functions")["functions"]
            if row["selfSamples"]}


def test_the_firefox_profiler_reads_threads_events_marks_and_counters(tmp_path):
    with firefox_profiler(export("firefox", tmp_path / "a.json", scenes.phases(tmp_path))) as ask:
        threads = {thread["name"]: thread for thread in ask("thread", "list")["threads"]}
        assert set(threads) == {"app", "painter", "app: page-faults"}
        assert threads["painter"]["cpuMs"] == pytest.approx(600, abs=2)
        ask("thread", "select", threads["app"]["threadHandle"])
        assert firefox_self_times(ask) == {"nest": 300, "copy": 100}
        marks = [kind["topMarkers"][0] for kind in ask("thread", "markers")["byType"]]
        assert {(mark["label"], mark["start"]) for mark in marks} == {("parsing", 0), ("drawing", 400)}
        [counter] = ask("counter", "list")["counters"]
        assert counter["name"] == "cache-misses" and 1000 in counter["graph"]
        ask("thread", "select", threads["app: page-faults"]["threadHandle"])
        assert firefox_self_times(ask) == {"allocate": 70}


def test_a_range_in_the_firefox_profiler_takes_its_part_of_a_wait(tmp_path):
    with firefox_profiler(export("firefox", tmp_path / "a.json", scenes.waits(tmp_path))) as ask:
        ask("thread", "select", "t-0")
        assert sum(firefox_self_times(ask).values()) == 1000
        ask("zoom", "push", "0.4,0.6")
        assert firefox_self_times(ask) == pytest.approx({"[blocked: nanosleep]": 100, "[blocked: read]": 100},
                                                        abs=2)


def test_hostile_names_stay_text_in_the_firefox_profiler(tmp_path):
    dump = hostile_dump(tmp_path / "run/1.sprof")
    with firefox_profiler(export("firefox", tmp_path / "a.json", dump)) as ask:
        assert MARKUP in [thread["name"] for thread in ask("thread", "list")["threads"]]
        ask("thread", "select", "t-1")
        assert firefox_self_times(ask) == {MARKUP: 10}


def test_firefox_stacks_are_those_of_the_folded_export(tmp_path):
    folder = scenes.waits(tmp_path)
    document = json.loads(export("firefox", tmp_path / "a.json", folder).read_text())
    shared, names, stacks = document["shared"], [], Counter()
    for frame, prefix in zip(shared["stackTable"]["frame"], shared["stackTable"]["prefix"]):
        name = shared["stringArray"][shared["funcTable"]["name"][shared["frameTable"]["func"][frame]]]
        names.append(name if prefix is None else f"{names[prefix]};{name}")
    for samples in (thread["samples"] for thread in document["threads"]):
        assert samples["time"] == sorted(samples["time"])
        for stack, weight in zip(samples["stack"], samples["weight"], strict=True):
            stacks[names[stack]] += round(weight * 1e6)
    assert stacks == dict(folded(folder))
