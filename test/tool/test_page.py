"""The html export, used in Chromium as a reader would use it."""
import json
import os
import random
import re
import shutil
from collections import Counter

import pytest

import scenes
from browser import errors, wait_for
from dumps import BLOCKED, CUT, HOSTILE_NAMES, MS, Dump, hostile_dump, large_dump
from harness import ROOT, compile_program, folded, preload, run, selfprof


def test_the_page_loads_nothing_and_may_not(page):
    assert page.driver.execute_script("return performance.getEntriesByType('resource').length") == 0
    assert not re.search(r"https?://", page.path.read_text())
    refused = page.driver.execute_async_script("""
        addEventListener('securitypolicyviolation', event => arguments[0](event.effectiveDirective));
        fetch('data:,').then(() => arguments[0]('allowed'), () => {});""")
    assert refused == "connect-src"
    assert errors(page.driver)


def test_boxes_are_as_wide_as_their_time_and_a_click_zooms(page):
    assert page.box(0.58, 2) == ["draw", "600 ms, 60.0%"]
    assert page.box(0.62, 2) == ["parse", "400 ms, 40.0%"]
    assert page.box(0.5, 3) == []
    page.point("#flame", 0.8, 2 * 19 + 9).click().perform()
    assert page.box(0.1, 3) == ["nest", "300 ms, 30.0%, 75.0% of the zoom"]
    page.find("#unzoom").click()
    assert page.box(0.1, 3) == ["copy", "450 ms, 45.0%"]


def test_the_inverted_graph_joins_a_function_across_its_callers(page):
    page.find("#inverted").click()
    assert page.box(0.5, 1) == ["copy", "550 ms, 55.0%"]
    assert page.box(0.4, 2) == ["draw", "450 ms, 45.0%"]
    assert page.box(0.5, 2) == ["parse", "100 ms, 10.0%"]


@pytest.mark.parametrize("search, matched", [
    ("COPY", "55.0% matched, 550 ms"), ("nest", "30.0% matched, 300 ms"),
    ("^(parse|copy)$", "85.0% matched as a pattern, 850 ms"), ("(", "No match")])
def test_search_counts_each_sample_once(page, search, matched):
    page.press("/", search)
    assert page.text("#matched") == matched


def test_the_function_table_sorts_and_leads_to_callers_and_callees(page):
    assert page.table("functions")[:2] == [["550 ms 55.0%", "550 ms 55.0%", "copy", "app"],
                                           ["300 ms 30.0%", "300 ms 30.0%", "nest", "app"]]
    page.click("#functions th button", "Total")
    assert [row[2] for row in page.table("functions")] == ["main", "draw", "copy", "parse", "nest"]
    page.click("#functions th button", "Function")
    assert [row[2] for row in page.table("functions")] == ["copy", "draw", "main", "nest", "parse"]
    page.click("#functions td", "copy")
    assert page.cells(".callers .entry") == [["draw", "450 ms", "81.8%"], ["parse", "100 ms", "18.2%"]]
    page.click(".callers .entry", "parse")
    assert page.cells(".callees .entry") == [["nest", "300 ms", "75.0%"], ["copy", "100 ms", "25.0%"]]
    page.click(".callees .entry", "nest")
    assert page.cells(".callees .entry") == [["nest", "300 ms", "100.0%"]]


def test_a_range_filters_the_views_and_the_counters(page):
    page.set_range(0, 0.4)
    assert page.self_times() == {"nest": "300 ms", "copy": "100 ms"}
    assert ["cache-misses", "1,000"] in page.cells("#lane-names > *")
    page.point("#plot", 0.97, 30).click_and_hold().move_by_offset(-60, 0).release().perform()
    assert list(page.self_times()) == ["draw"]
    page.find("#reset").click()
    assert page.text("#selected") == "1.00 s in 1,000 samples"


def test_a_click_between_marks_selects_that_phase_and_the_timeline_zooms_to_it(page):
    assert page.tip("#plot", 0.4, 8)[0].startswith("drawing at 0.400")
    page.point("#plot", 0.7, 8).click().perform()
    assert page.self_times() == {"copy": "450 ms", "draw": "150 ms"}
    page.press("z")
    assert page.tip("#plot", 0.002, 8)[0].startswith("drawing")


def test_pickers_choose_thread_label_and_event(page):
    assert page.texts("#label option") == ["Any", "request=checkout (450 ms)", "request=browse (400 ms)",
                                           "No label (150 ms)"]
    page.pick("thread", "painter")
    assert page.self_times() == {"copy": "450 ms", "draw": "150 ms"}
    page.pick("label", "No label")
    assert page.self_times() == {"draw": "150 ms"}
    page.pick("label", "request=browse")
    assert page.text("#empty") == "No samples are selected."
    page.find("#reset").click()
    page.pick("event", "page-faults")
    assert page.self_times() == {"allocate": "70"}


def test_the_process_picker_tells_ranks_apart(open_page, tmp_path):
    for rank in range(3):
        dump = Dump(pid=100 + rank, rank=rank)
        dump.sample(f"main;solve{rank}", count=100 * (rank + 1))
        dump.write(tmp_path / f"run/{rank}.sprof")
    page = open_page(tmp_path / "run")
    page.pick("process", "app rank 1")
    assert page.self_times() == {"solve1": "200 ms"}


def test_waits_are_split_by_kind_and_an_idle_pool_does_not_bury_them(open_page, tmp_path):
    page = open_page(scenes.waits(tmp_path))
    assert [(row[0], *row[3:]) for row in page.table("waits")] == [
        ("700 ms 35.0%", "Lock", "futex", "take < work"), ("500 ms 25.0%", "I/O", "read", "fetch < main"),
        ("300 ms 15.0%", "Sleep", "nanosleep", "nap < main"),
        ("100 ms 5.0%", "Waiting for a CPU", "", "work")]
    assert "40 idle threads" in page.text("#lane-names")
    page.pick("state", "Running")
    assert page.self_times() == {"compute": "400 ms"}
    page.click("#legend button", "I/O")
    assert page.self_times() == {"fetch": "500 ms"}
    page.find("#reset").click()
    page.click("#legend button", "Include 40.0 s of idle waits")
    assert page.table("waits")[0][:3] == ["40.0 s 95.2%", "40", "1.00 s"]


def test_a_join_and_a_lock_are_different_waits_though_both_are_futex(open_page, tmp_path):
    dump = Dump(events=scenes.WALL_EVENTS)
    dump.sample("main;pthread_mutex_lock", weight=300 * MS, bits=BLOCKED, syscall=scenes.FUTEX)
    dump.sample("main;pthread_join", weight=200 * MS, bits=BLOCKED, syscall=scenes.FUTEX)
    page = open_page(dump.write(tmp_path / "run/1.sprof"))
    page.pick("idle", "Included")
    assert [(row[3], row[5]) for row in page.table("waits")] == [("Lock", "pthread_mutex_lock < main"),
                                                                 ("Child", "pthread_join < main")]


def test_the_timeline_shows_each_threads_state_and_a_range_takes_its_part_of_a_wait(open_page, tmp_path):
    page = open_page(scenes.waits(tmp_path, idle=0))
    lanes = [name for name, _ in page.cells("#lane-names > *")]
    y = 34 + 30 + 19 * (lanes.index("app 100") - 2) + 9
    states = [page.tip("#plot", across, y)[1].split(":")[0] for across in (0.1, 0.18, 0.3, 0.8)]
    assert states == ["Running", "In the kernel", "Sleep", "I/O"]
    page.set_range(0.4, 0.6)
    assert page.self_times() == {"take": "200 ms", "nap": "100 ms", "fetch": "100 ms"}


def test_the_trust_lines_are_the_reports_and_warnings_need_no_click(open_page, tmp_path):
    dump = Dump(lost=25)
    dump.sample("main;work", count=50)
    dump.sample("deep", count=50, bits=CUT)
    page = open_page(dump.write(tmp_path / "run/1.sprof"))
    report = " ".join(selfprof("report", "--trust", tmp_path / "run").stdout.split())
    lines = page.texts("#trust-lines dd")
    assert len(lines) >= 3 and all(" ".join(line.split()) in report for line in lines)
    assert {"50.0% whole stacks", "25 lost"} <= set(page.texts("#figures > span"))
    assert "25" in page.find("#warnings").text


def test_everything_works_by_keyboard(page):
    page.press("1", "DOWN", "DOWN", "RIGHT")
    assert page.text("#flame-status") == "parse: 400 ms, 40.0%"
    page.press("ENTER")
    assert page.box(0.1, 3)[0] == "nest"
    page.press("ESCAPE", "i", "DOWN")
    assert page.text("#flame-status") == "copy: 550 ms, 55.0%"
    page.press("2", "DOWN")
    assert page.text("#details h2 span") == "nest"
    page.press("t", "+", "LEFT")
    assert page.text("#selected") == "500 ms in 500 samples, 50.0% of all"
    page.press("]")
    assert page.text("#selected") == "600 ms in 600 samples, 60.0% of all"
    page.press("0", "?")
    assert page.text("#selected") == "1.00 s in 1,000 samples" and page.find("#help").is_displayed()


def test_the_theme_follows_the_system_and_the_key(page):
    def is_dark():
        return int(re.search(r"\d+", page.find("body").value_of_css_property("background-color"))[0]) < 128

    def prefer(scheme):
        page.driver.execute_cdp_cmd("Emulation.setEmulatedMedia",
                                    {"features": [{"name": "prefers-color-scheme", "value": scheme}]})
        wait_for(page.driver, lambda: is_dark() == (scheme == "dark"))

    prefer("dark")
    prefer("light")
    page.press("d")
    assert is_dark()


def test_random_stacks_sum_as_the_folded_export_does(open_page, tmp_path):
    rng, dump = random.Random(6), Dump()
    for _ in range(900):
        dump.sample([rng.choice("abcdefgh") for _ in range(rng.randint(1, 9))])
    page = open_page("--value", "samples", dump.write(tmp_path / "run/1.sprof"))
    own, total = Counter(), Counter()
    for stack, count in folded(tmp_path / "run", value="samples"):
        own[stack[-1]] += count
        total.update(dict.fromkeys(stack.split(";"), count))
    rows = page.table("functions")
    assert {row[2]: int(row[0].split()[0]) for row in rows} == own
    assert {row[2]: int(row[1].split()[0]) for row in rows} == total


def test_hostile_names_stay_text(open_page, tmp_path):
    page = open_page(hostile_dump(tmp_path / "run/1.sprof"))
    markup = HOSTILE_NAMES[0].decode()
    names = [row[2] for row in page.table("functions")]
    assert len(names) == len(HOSTILE_NAMES) + 1
    assert {markup, "semi;colon 7", r"bad\xff\xfe\xc3(", "<!-- ]]> &amp; %s%n"} <= set(names)
    page.click("#functions td", markup)
    for place in "#title", "#thread", "#label", "#lane-names", "#trust-lines", "#details":
        assert markup in page.text(place)
    assert markup in page.driver.title
    assert len(page.texts("script")) == 3 and not page.texts("img")
    assert not re.search(r"[\x00-\x08\x0b-\x1f\x7f-\x9f\u202e]", page.path.read_text(encoding="utf-8"))


def test_a_profile_with_no_samples_says_so(open_page, tmp_path):
    assert open_page(Dump().write(tmp_path / "a/1.sprof")).text("#empty") == "No samples are selected."
    dump = Dump(events=[])
    dump.counter(0, "page-faults")
    dump.reading(0, 400, at=50 * MS)
    page = open_page(dump.write(tmp_path / "b/1.sprof"))
    assert "counters" in page.text("#empty") and page.cells("#lane-names > *") == [["page-faults", "400"]]


def test_the_deepest_stack_can_be_scrolled_to(open_page, tmp_path):
    dump = Dump()
    dump.sample(["down"] * 20000 + ["bottom"])
    page = open_page(dump.write(tmp_path / "run/1.sprof"))
    page.driver.execute_script("arguments[0].scrollTop = 1e9", page.find("#flame-scroll"))
    wait_for(page.driver, lambda: page.tip("#flame-scroll", 0.5, page.find("#flame").size["height"] - 9)[:1]
             == ["bottom"])


def test_a_million_samples_make_a_small_page_that_works(open_page, tmp_path):
    page = open_page(large_dump(tmp_path / "run/1.sprof", 1_000_000))
    assert page.path.stat().st_size < 6 << 20
    assert page.text("#selected") == "1,000 s in 1,000,000 samples"
    page.press("i", "t", "+")
    assert page.text("#selected").startswith("500 s")
    assert len(page.table("functions")) == 100


@pytest.fixture
def real_run(tmp_path):
    source = shutil.copy(ROOT / "test/programs/page_lines.c", tmp_path)
    run([compile_program(source, tmp_path)], env=preload(tmp_path / "run"))
    return tmp_path / "run"


def test_a_real_runs_hot_line_is_shown_in_its_source(open_page, real_run):
    page = open_page(real_run)
    _, place, function, text = page.table("lines")[0]
    assert (place, function) == ("page_lines.c:7", "churn") and text.endswith("/* </script><img src=x> */")
    assert page.cells(".source-line.chosen")[0][2:] == ["7", text]
    assert "int main(void)" in page.text("#source") and not page.texts("img")


def test_source_that_is_edited_or_is_no_regular_file_is_not_trusted(real_run, tmp_path):
    def described():
        html = selfprof("export", "--format", "html", real_run, timeout=60).stdout
        files = json.loads(re.search(r'type="application/json">(.*?)</script>', html)[1])["files"]
        return next(file for file in files if file["path"].endswith("page_lines.c"))

    source = tmp_path / "page_lines.c"
    assert described()["problem"] == ""
    os.utime(source, (2**32, 2**32))
    assert "newer" in described()["problem"]
    source.unlink()
    os.mkfifo(source)
    assert (described()["problem"], described()["text"]) == ("could not be read", {})
