"""The pprof and callgrind exports, as `go tool pprof` and callgrind_annotate read them."""
import re

import pytest

import dumps
from addresses import BIAS, build_id, dump_at, functions, resolve, stack_of
from dumps import BLOCKED, COUNT, MS, NANOSECONDS, PERF, WALL
from harness import compile_program, need, run, selfprof


def pprof(dump, *flags, export=()):
    selfprof("export", "--format", "pprof", *export, "-o", dump.with_suffix(".pb.gz"), dump)
    done = run([need("go"), "tool", "pprof", *flags, dump.with_suffix(".pb.gz")],
               env={"GOCACHE": dump.parent / "go"})
    assert not done.stderr
    return done.stdout


def top(dump, *flags, **options):
    """{name: (flat, cumulative)}"""
    rows = re.findall(r"^ *(\S+) +\S+% +\S+% +(\S+) +\S+% +(.*)$", pprof(dump, "-top", *flags, **options),
                      re.M)
    return {name: (flat, cumulative) for flat, cumulative, name in rows if flat != "flat"}


def callgrind_annotate(dump, *flags, export=()):
    selfprof("export", "--format", "callgrind", *export, "-o", dump.with_suffix(".out"), dump)
    done = run([need("callgrind_annotate"), "--threshold=100", "--show-percs=no", *flags,
                dump.with_suffix(".out")])
    assert not done.stderr
    return done.stdout


def costs(dump, *flags, **options):
    """{function: [its cost in each event]}"""
    rows = re.findall(r"^([ \d,.]+) \S*?:(.*?)(?: \[/.*)?$",
                      callgrind_annotate(dump, "--auto=no", *flags, **options),
                      re.M)
    return {name: [int(n.replace(",", "").replace(".", "0")) for n in numbers.split()] for numbers,
            name in rows}


@pytest.fixture
def simple(tmp_path):
    dump = dumps.Dump(rank=0)
    dump.sample("main;parse", count=30, labels={"route": "/a"})
    dump.sample("main;walk;walk;visit;walk", count=20)
    dump.thread(2, "worker")
    dump.sample("main", count=10)
    return dump.write(tmp_path / "1.sprof")


@pytest.fixture
def events(tmp_path):
    dump = dumps.Dump(events=[("task-clock", NANOSECONDS, MS, PERF), ("wall", NANOSECONDS, MS, WALL, 0),
                              ("page-faults", COUNT, 100, PERF)])
    dump.sample("main;work", count=3)
    dump.sample("main;wait", event=1, weight=50 * MS, bits=BLOCKED, syscall=202)
    dump.sample("main;work", event=2, count=7)
    return dump.write(tmp_path / "1.sprof")


@pytest.fixture
def inlined(tmp_path):
    program = compile_program("programs/named.c", tmp_path)
    start, size = functions(program)["hidden"]
    found, _ = resolve(tmp_path, program, range(start, start + size))
    at = next(at for at, entry in found.items() if stack_of(entry) == "hidden;middle;inner")
    return dump_at(tmp_path / "1.sprof", program, [at] * 4), program, at, found[at].frames


def test_pprof_has_times_counts_and_units(simple):
    assert top(simple) == {"parse": ("30ms", "30ms"), "walk": ("20ms", "20ms"), "main": ("10ms", "60ms"),
                           "visit": ("0", "20ms")}
    assert top(simple, export=["--value", "samples"])["main"] == ("10", "60")
    raw = pprof(simple, "-raw")
    assert "PeriodType: cpu nanoseconds\nPeriod: 1000000\n" in raw and "samples/count cpu/nanoseconds" in raw
    assert "Time: 2023-11-1" in raw


def test_pprof_filters_by_labels_threads_and_ranks(simple):
    assert top(simple, "-tagfocus=route=/a")["main"] == ("0", "30ms")
    assert top(simple, "-tagfocus=thread=worker") == {"main": ("10ms", "10ms")}
    assert "rank:[0]" in pprof(simple, "-raw")


def test_pprof_has_a_column_for_each_event(events):
    assert top(events, "-sample_index=cpu")["main"] == ("0", "3ms")
    assert top(events, "-sample_index=wall")["main"] == ("0", "53ms")
    assert top(events, "-sample_index=wall", "-tagfocus=syscall=futex")["wait"] == ("50ms", "50ms")
    assert top(events, "-sample_index=page-faults")["work"] == ("700", "700")
    assert "cpu" not in pprof(events, "-raw", export=["--event", "page-faults"]).split("Samples:")[1]


def test_pprof_has_mappings_lines_and_inlined_frames(inlined):
    dump, program, at, frames = inlined
    raw = pprof(dump, "-raw")
    assert f"{BIAS + at:#x}" in raw and f"{program} {build_id(program)} [FN][FL][LN][IN]" in raw
    assert re.findall(r"(\w+) (\S+):(\d+) s=(\d+)", raw) == [
        (f.function, f.file, str(f.line), str(f.decl_line)) for f in frames]
    assert re.search(r"4ms +4ms +\d+:.*in inner", pprof(dump, "-list=inner"))


def test_callgrind_has_self_and_total_costs_despite_recursion(simple):
    assert costs(simple) == {"parse": [30 * MS], "walk": [20 * MS], "main": [10 * MS], "visit": [0]}
    assert costs(simple, "--inclusive=yes") == {"main": [60 * MS], "parse": [30 * MS], "walk": [20 * MS],
                                                "visit": [20 * MS]}
    assert costs(simple, export=["--value", "samples"])["parse"] == [30]


def test_callgrind_has_a_column_for_each_event(events):
    listing = callgrind_annotate(events)
    order = re.search(r"Events recorded: +(.*)", listing)[1].split()
    assert dict(zip(order, costs(events, "--inclusive=yes")["main"])) == {
        "task_clock_ns": 3 * MS, "wall_ns": 53 * MS, "page_faults": 700}


def test_callgrind_puts_costs_on_source_lines(inlined):
    listing = callgrind_annotate(inlined[0], "--auto=yes", "--context=50")
    assert re.search(r"^ *4,000,000 .*in inner", listing, re.M)
    assert re.search(r"in hidden.*\n *4,000,000 +=> \S+:middle \(4x\)", listing)


def test_hostile_names_stay_text_in_both(tmp_path):
    dump = dumps.hostile_dump(tmp_path / "1.sprof")
    for listing, names in [(pprof(dump, "-raw"), top(dump)), (callgrind_annotate(dump), costs(dump))]:
        assert all(line.isprintable() for line in listing.split("\n"))
        assert len(set(names) - {"main"}) == len(dumps.HOSTILE_NAMES)
        assert {r"new\x0aline\x0d", "</script><img src=x onerror=alert(1)>"} <= set(names)
