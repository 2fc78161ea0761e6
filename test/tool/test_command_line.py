"""What every command shares: filters, output files, terminals, help, and names that stay text."""
import csv
import gzip
import io
import json
import os
import pty
import random
import re
import resource
import unicodedata
from xml.etree import ElementTree

import pytest

import dumps
from dumps import MS, Dump
from harness import folded, selfprof, total

FORMATS = ["folded", "csv", "json", "html", "svg", "pprof", "firefox", "speedscope", "callgrind"]


@pytest.fixture(scope="module")
def run(tmp_path_factory):
    """Each stack's count is a power of two, so a total tells exactly which were kept."""
    folder = tmp_path_factory.mktemp("run")
    dump = Dump(pid=10, rank=0, events=[("task-clock", dumps.NANOSECONDS, MS, dumps.PERF),
                                        ("page-faults:u", dumps.COUNT, 100, dumps.PERF)])
    dump.sample("main;alpha", 1, labels={"request": "search", "user": "ann"})
    dump.mark("begin")
    dump.sample("main;beta;operator[]", 2, labels={"request": "checkout", "user": "ann"})
    dump.mark("end")
    dump.thread(2, "worker-1")
    dump.sample("start;beta", 4, labels={"request": "checkout"})
    dump.sample("start;alpha", 8, bits=dumps.KERNEL)
    dump.sample("start;touch", 64, event=1)
    dump.write(folder / "a.sprof")
    dump = Dump(pid=20, rank=1, program="other", host="far", start=100 * MS)
    dump.sample("deep", 16, bits=dumps.CUT)
    dump.sample("", 32, bits=dumps.NOT_SEEN)
    dump.write(folder / "b.sprof")
    return folder


@pytest.mark.parametrize("options, kept", [
    ("", 63), ("--event page-faults", 64), ("--label request=checkout", 6), ("--label user", 3),
    ("--label request=checkout --label user=ann", 2), ("--label request=s* --label request=checkout", 7),
    ("--thread worker-*", 12), ("--thread 10 --thread 20", 51), ("--process other", 48), ("--process 10", 15),
    ("--process rank=1", 48), ("--process host=host", 15), ("--time ..3ms", 3), ("--time 3ms..0.05", 12),
    ("--time 50ms-", 48), ("--time begin..end", 2), ("--focus ^beta$", 6), ("--focus alpha|deep", 25),
    ("--focus operator[]", 2), ("--ignore [kernel]", 55), ("--focus kernel", 0), ("--focus [cut]", 16),
    ("--focus main --ignore beta", 1)])
def test_filters_keep_exactly_what_they_name(run, options, kept):
    assert total(folded(run, *options.split(), value="samples")) == kept


@pytest.mark.parametrize("options, words", [
    ("--event cycles", "task-clock, page-faults:u"), ("--time soon", "try 1.5s..3s"),
    ("--time 2..1", "does not end after"), ("--focus (", "regular expression"), ("--by colour", "try thread"),
    ("--by time:1us", "longer step"), ("--sort size", "self or total"), ("--min lots", "percentage"),
    ("--waits", "--wall"), ("--symfs /nonexistent", "not a folder"), ("--frobnicate", "report --help")])
def test_a_mistake_is_named_with_its_cure(run, options, words):
    done = selfprof("report", run, *options.split(), check=False)
    assert (done.returncode, done.stdout) == (2, "") and words in done.stderr


def test_folded_stacks_are_plain_unless_asked_and_mark_what_is_not_whole(run):
    assert dict(folded(run, "--process", "other")) == {"[cut];deep": 16 * MS, "[not seen]": 32 * MS}
    assert folded(run, "--focus", "operator", "--by", "rank,thread", "--by", "label:user") == [
        ("rank 0;app (10 on host);user=ann;main;beta;operator[]", 2 * MS)]


def test_folded_values_stay_in_proportion_to_time_by_default(tmp_path):
    dump = Dump()
    dump.sample("user", 40)
    dump.sample("system", 5, weight=4 * MS, bits=dumps.KERNEL)
    path = dump.write(tmp_path / "a.sprof")
    assert selfprof("export", "-f", "folded", path).stdout == "user 40\nsystem;[kernel] 20\n"
    assert folded(path, value="samples") == [("user", 40), ("system;[kernel]", 5)]


def test_json_holds_the_samples_and_sums_of_a_random_profile(tmp_path):
    rng, dump, wanted = random.Random(7), Dump(), []
    for _ in range(400):
        wanted.append(([rng.choice("abcde") for _ in range(rng.randint(1, 9))], rng.randint(1, 1000),
                       rng.randrange(10**10)))
        dump.sample(wanted[-1][0], weight=wanted[-1][1], at=wanted[-1][2])
    profile = json.loads(selfprof("export", "-f", "json", dump.write(tmp_path / "a.sprof")).stdout)

    def names(index):
        stack = profile["stacks"][index]
        function = profile["functions"][profile["locations"][stack["location"]]["frames"][0]["function"]]
        return ([] if stack["caller"] is None else names(stack["caller"])) + [function["name"]]

    assert [(names(s["stack"]), s["weight"], s["time_ns"]) for s in profile["samples"]] == sorted(
        wanted, key=lambda sample: sample[2])
    assert {f["name"]: (f["self"]["weight"], f["total"]["weight"]) for f in profile["functions"]} == {
        name: (sum(w for stack, w, _ in wanted if stack[-1] == name),
               sum(w for stack, w, _ in wanted if name in stack)) for name in "abcde"}


@pytest.mark.parametrize("name, format_name", [
    ("p.folded", "folded"), ("P.JSON", "json"), ("p.csv", "csv"), ("p.html", "html"), ("p.pb.gz", "pprof"),
    ("p.speedscope.json", "speedscope")])
def test_the_output_name_implies_the_format(run, tmp_path, name, format_name):
    selfprof("export", run, "-o", tmp_path / name)
    selfprof("export", run, "-o", tmp_path / "plain", "--format", format_name)
    assert (tmp_path / name).read_bytes() == (tmp_path / "plain").read_bytes()


def test_a_failed_export_leaves_the_old_file_and_nothing_else(run, tmp_path):
    old = tmp_path / "p.json"
    old.write_text("good")
    done = selfprof("export", run, "-o", old, check=False,
                    preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (1000, 1000)))
    assert done.returncode == 2 and "File too large" in done.stderr
    assert old.read_text() == "good" and os.listdir(tmp_path) == ["p.json"]
    done = selfprof("export", "-f", "json", run, "-o", run / "a.sprof", check=False)
    assert "name of a dump" in done.stderr


def test_report_also_writes_the_page(run, tmp_path):
    assert "alpha" in selfprof("report", run, "--html", tmp_path / "p.html").stdout
    assert (tmp_path / "p.html").read_text() == selfprof("export", "-f", "html", run).stdout


@pytest.mark.parametrize("command", ["report", "info --json", "export -f json", "export -f folded"])
def test_a_closed_pipe_is_no_error_but_a_full_disk_is(run, command):
    reader, writer = os.pipe()
    os.close(reader)
    assert selfprof(*command.split(), run, stdout=writer).stderr == ""
    os.close(writer)
    with open("/dev/full", "w") as full:
        done = selfprof(*command.split(), run, stdout=full, check=False)
    assert done.returncode == 2 and done.stderr.count("No space left") == 1


def test_colour_is_for_terminals_and_honours_no_color(run):
    def on_terminal(**env):
        screen, terminal = pty.openpty()
        selfprof("report", run, stdout=terminal, env={"TERM": "xterm", "NO_COLOR": "", **env})
        text = os.read(screen, 65536)
        os.close(screen), os.close(terminal)
        return text

    assert b"\x1b[" in on_terminal() and b"\x1b" not in on_terminal(NO_COLOR="1") + on_terminal(TERM="dumb")


def test_every_command_has_help_and_the_tool_a_version():
    commands = re.findall(r"^  (\w+)  +[A-Z]", selfprof("--help").stdout, re.M)
    assert {"report", "export", "diff", "info"} <= set(commands)
    for command in commands:
        assert selfprof(command, "--help").stdout.startswith(f"Usage: selfprof {command}")
    assert re.fullmatch(r"selfprof \d+\.\d+\.\d+\n", selfprof("--version").stdout)
    assert selfprof("reprot", check=False).returncode == 2


@pytest.fixture(scope="module")
def hostile(tmp_path_factory):
    return dumps.hostile_dump(tmp_path_factory.mktemp("hostile") / "\x1b[2J\n\udcff<b>" / "a.sprof")


def assert_plain(text):
    assert not [c for c in text if unicodedata.category(c) in ("Cc", "Cf", "Cs", "Zl") and c not in "\n\t"]
    assert not re.search("^line", text, re.M)


@pytest.mark.parametrize("command", [
    "report -n 0", "report --top-down --bottom-up --threads --processes --spread --counters", "info",
    "report --by thread,label,process,module,host", "info --json", "diff {}", "diff --json {}",
    "annotate red", "annotate --asm red", "seal"])
def test_hostile_names_stay_text_on_the_terminal(hostile, command):
    done = selfprof(*(hostile if word == "{}" else word for word in command.split()), hostile, check=False)
    assert_plain(done.stdout + done.stderr)
    assert done.returncode == (2 if command == "annotate red" else 0), done.stderr  # it has no source lines
    assert command == "seal" or r"\x1b[31mred" in done.stdout


@pytest.mark.parametrize("format_name", FORMATS)
def test_hostile_names_stay_text_in_every_export(hostile, tmp_path, format_name):
    assert_plain(selfprof("export", "-f", format_name, "--by", "thread,label", hostile, "-o",
                          tmp_path / "out").stderr)
    data = (tmp_path / "out").read_bytes()
    data = gzip.decompress(data) if data.startswith(b"\x1f\x8b") else data
    assert b"31mred" in data and b"\x1b[31m" not in data and b"bad\xff" not in data
    if format_name == "pprof":
        return
    text = data.decode()
    assert_plain(text)
    if format_name in ("json", "firefox", "speedscope"):
        assert "</script><img" in json.dumps(json.loads(text))
    elif format_name == "svg":
        assert not [element for element in ElementTree.fromstring(text).iter() if element.tag.endswith("img")]
    elif format_name == "html":
        assert "<img src=x" not in text and "<!-- ]]>" not in text
    elif format_name == "folded":
        assert [line.count(";") for line in text.splitlines()] == [4] * len(dumps.HOSTILE_NAMES)
    elif format_name == "csv":
        rows = list(csv.reader(io.StringIO(text)))
        assert {len(row) for row in rows} == {4} and not [row for row in rows if row[2][0] in "=+-@"]
