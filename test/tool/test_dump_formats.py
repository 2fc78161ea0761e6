"""Dumps of format 1 read as they did when it was released; format 2 reads whole, and so does what is known in
a dump from a later selfprof. The numbers here are from include/selfprof/dump.h."""
import json
import re
import struct

import pytest

import dumps
from dumps import MS, Dump
from harness import ROOT, folded, need, run, selfprof, total

DATA = ROOT / "test/data"
FUNCTION, RELEASE = 15, 128
INTERPRETED, KERNEL_FRAME, PHASE = 1, 2, 3
BYTES, HEAP, DETACHED = 2, 3, 5
GUESSED, UNSTATED = 1 << 7, 1 << 8
CLOCK = ("task-clock", dumps.NANOSECONDS, MS, dumps.PERF)
WALL = ("wall", dumps.NANOSECONDS, 10 * MS, dumps.WALL, 0)
FORMATS = ["folded", "csv", "json", "html", "svg", "pprof", "firefox", "speedscope", "callgrind"]


def exported(*arguments):
    return json.loads(selfprof("export", "-f", "json", *arguments).stdout)


def samples_of(export, with_names):
    """Each sample with its whole stack, as modules and offsets, which need no binary; or as names too."""
    def frames(stack):
        while stack is not None:
            location = export["locations"][export["stacks"][stack]["location"]]
            names = [(export["functions"][f["function"]]["name"], f["line"]) for f in location["frames"]]
            module = None if location["module"] is None else export["modules"][location["module"]]["path"]
            yield module, location["offset"], names if with_names or module is None else None
            stack = export["stacks"][stack]["caller"]

    def activity(index):
        return export["activities"][index]["state"], export["activities"][index]["syscall"]

    return [{**s, "stack": list(frames(s["stack"])), "activity": activity(s["activity"])}
            for s in export["samples"]]


@pytest.mark.parametrize("name", "cpu wall counters labels rotated flight sealed killed".split())
def test_format_1_gives_the_samples_stacks_and_totals_that_its_release_gave(name):
    then = json.loads((DATA / "format-1" / name / "released.json").read_text())
    now = exported(DATA / "format-1" / name)
    assert len(then["samples"]) > 10
    assert samples_of(now, name == "sealed") == samples_of(then, name == "sealed")
    for field in "version command from_ns until_ns labels marks readings notes warnings".split():
        assert now[field] == then[field], field
    for table in "events", "processes", "threads", "counters":
        assert [{key: new[key] for key in then[table][0]} for new in now[table]] == then[table], table
    for figure in "samples", "used_cpu_ns", "sampled_cpu_ns", "rate_hz", "whole_share", "lost":
        assert now["trust"][figure] == then["trust"][figure], figure


def test_a_recorded_dump_of_format_2_reads_without_its_binaries():
    path = DATA / "format-2/recorded.sprof"
    assert path.read_bytes()[8:12] == struct.pack("<I", 2)
    assert total(folded(path), "main;parse;burn$") == 13094900
    assert total(folded(path), r"main;nap;.*\[blocked: clock_nanosleep\]") == 90181479
    assert not exported(path)["warnings"]


def typed_frame(dump, caller, kind, name=None, file="", offset=0):
    frame = dump.frames[kind, name, caller, offset] = len(dump.frames) + 1
    dump.add(dumps.FRAME, frame, frame - caller, 0, offset, kind, frame if name else 0)
    if name:
        dump.add(FUNCTION, frame, name, file, 1)
    return frame


def native_frame(dump, caller, name):
    function = dump.functions.setdefault(name.encode(), len(dump.functions))
    frame = dump.frames[caller, function] = len(dump.frames) + 1
    dump.add(dumps.FRAME, frame, frame - caller, 1, dumps.CODE + function * dumps.FUNCTION_SIZE)
    return frame


def with_every_addition():
    """The source of format-2/every-record.sprof, and of the fuzzer's seed."""
    dump = Dump(version=2, events=[(*CLOCK, 0, 1), WALL, ("heap", BYTES, 4096, HEAP)])
    dump.sample(typed_frame(dump, 0, PHASE, "[exec]"), weight=30 * MS)
    dump.sample(native_frame(dump, typed_frame(dump, 0, PHASE, "[exit]"), "destructor"), 2)
    main = dump.frame("main")
    for line in 7, 9:
        dump.sample(typed_frame(dump, main, INTERPRETED, "Parser.run", "/app/parse.py", line), 2)
    entry = typed_frame(dump, main, KERNEL_FRAME, "vfs_read")
    dump.sample(typed_frame(dump, entry, KERNEL_FRAME, offset=0xf0))
    dump.sample("main;checked", 2, bits=dumps.RECOVERED)
    dump.sample("main;checked", bits=GUESSED)
    dump.add(dumps.SAMPLE, dump.time(50 * MS), 1, dumps.BLOCKED, main, 10 * MS, 0, 203, 0x7000, 101)
    dump.add(dumps.SAMPLE, dump.time(51 * MS), 2, 0, main, 5000, 0, 0, 0x9000, 0, 3000)
    dump.add(RELEASE, dump.time(52 * MS), 2, 0x9000)
    dump.mark("after", at=53 * MS)
    return dump


@pytest.fixture(params=["kept", "written"])
def every_addition(request, tmp_path):
    if request.param == "kept":
        return DATA / "format-2/every-record.sprof"
    return with_every_addition().write(tmp_path / "a.sprof")


def test_frames_of_each_kind_are_shown(every_addition):
    assert dict(folded(every_addition)) == {
        "[exec]": 30 * MS, "[exit];destructor": 2 * MS, "main;Parser.run (parse.py)": 4 * MS,
        "main;[kernel];vfs_read;kernel+0xf0": MS, "main;checked": 2 * MS, "[guessed];main;checked": MS}
    export = exported(every_addition)
    kinds = [(f["name"], f["kind"]) for f in export["functions"]
             if f["kind"] not in ("code", "root", "state")]
    assert kinds == [("[exec]", "phase"), ("[exit]", "phase"), ("Parser.run (parse.py)", "interpreted"),
                     ("[kernel]", "kernel"), ("vfs_read", "kernel"), ("kernel+0xf0", "kernel")]
    frames = [frame for location in export["locations"] for frame in location["frames"]]
    assert [frame["line"] for frame in frames if frame["file"] == "/app/parse.py"] == [7, 9]
    assert [(e["kind"], e["unit"]) for e in export["events"]] == [
        ("cpu", "nanoseconds"), ("wall", "nanoseconds"), ("heap", "bytes")]
    assert export["marks"][0]["time_ns"] == 53 * MS and not export["warnings"]
    assert "5.00 kB heap, from the allocator" in selfprof("report", "-e", "heap", every_addition).stdout


def test_a_guess_is_not_whole_and_a_phase_is_neither_a_stack_nor_a_sample(every_addition):
    trust = exported(every_addition)["trust"]
    assert (trust["sampled_cpu_ns"], trust["rate_hz"], trust["whole_share"]) == (40 * MS, 1000, 0.9)
    assert [trust[f"{kind}_weight"] for kind in ("phase", "guessed", "recovered")] == [30 * MS, MS, 2 * MS]
    report = selfprof("report", every_addition).stdout
    assert "90.0% whole; 10.0% guessed" in report and re.search(r"75.0% +30.0 ms .*\[exec\]", report)


@pytest.mark.parametrize("pattern, kept", [("[exec]", 30), ("[loader]", 0), ("[guessed]", 1), ("^Parser", 4)])
def test_filters_match_the_new_frames(every_addition, pattern, kept):
    assert total(folded(every_addition, "--focus", pattern)) == kept * MS


def test_frames_in_no_module_are_grouped_by_what_they_are(every_addition):
    stacks = folded(every_addition, "--by", "module")
    assert [total(stacks, f"^{re.escape(group)};") // MS
            for group in ("[exec]", "[interpreted]", "[kernel]", "app")] == [30, 4, 1, 5]


def test_every_view_and_export_takes_the_new_frames(tmp_path):
    path = with_every_addition().write(tmp_path / "a.sprof")
    for name in FORMATS:
        selfprof("export", "-f", name, "-o", tmp_path / name, path)
    for name in "json", "svg", "firefox", "speedscope", "callgrind":
        assert all(frame in (tmp_path / name).read_text() for frame in ("[exec]", "Parser.run")), name
    for options in ["--top-down"], ["--bottom-up"], ["--by", "module", "--top-down"]:
        assert "[exec]" in selfprof("report", *options, path).stdout


def test_what_a_later_selfprof_added_is_left_out_with_a_notice(tmp_path):
    dump = Dump(version=2, state=77, stop=44, events=[CLOCK, ("gpu", dumps.COUNT, 1, 9), ("energy", 8, 1, 0)])
    dump.add(99, 12345, "no time")
    dump.add(200, dump.time(500 * MS), "has a time")
    dump.sample("main;known", 3)
    dump.sample("main;known", 5, event=1)
    dump.sample("main;known", 7, event=2)
    dump.counter(0, "watts", unit=8)
    strange = typed_frame(dump, typed_frame(dump, dump.frame("main"), 9), 9)
    dump.sample(native_frame(dump, strange, "callee"), 2)
    dump.sample(strange)
    dump.sample("main;known", bits=7 | 1 << 40)
    path = dump.write(tmp_path / "a.sprof")
    assert dict(folded(path)) == {"main;known": 3 * MS, "main;callee": 2 * MS, "main": MS,
                                  "[incomplete];main;known": MS}
    export = exported(path)
    assert [event["name"] for event in export["events"]] == ["task-clock"] and not export["counters"]
    assert export["samples"][0]["time_ns"] == 501 * MS and export["processes"][0]["ended"] == "unknown"
    assert not export["dumps"][0]["damaged"]
    done = selfprof("report", path)
    for words in ["records of type 99", "records of type 200", "the event gpu, from source 9",
                  "the event energy, in unit 8", "the counter watts, in unit 8", "frames of kind 9",
                  "state 77", "reason 44", "use a newer selfprof"]:
        assert words in done.stderr and words in " ".join(done.stdout.split())


def test_no_new_record_of_format_1_has_a_time(tmp_path):
    dump = Dump(version=1)
    dump.add(RELEASE, 1000)
    dump.sample("main")
    assert exported(dump.write(tmp_path / "a.sprof"))["samples"][0]["time_ns"] == MS


@pytest.mark.parametrize("kind", [dumps.SAMPLE, dumps.WAITING])
@pytest.mark.parametrize("bits, alone, with_earlier", [(0, 50, 50), (UNSTATED, 50, 150)])
def test_a_wait_that_no_earlier_dump_states_counts_from_the_earliest_one_read(tmp_path, kind, bits, alone,
                                                                              with_earlier):
    options = {"version": 2, "events": [CLOCK, WALL], "image_start": 0}
    earlier = Dump(sequence=1, start=100 * MS, last=200 * MS, state=dumps.ROTATED, **options)
    earlier.write(tmp_path / "1.sprof")
    dump = Dump(sequence=2, start=200 * MS, last=250 * MS, **options)
    weight, at = (220 * MS, 250 * MS) if kind == dumps.SAMPLE else (0, 30 * MS)
    dump.sample("main;wait", event=1, bits=dumps.BLOCKED | bits, weight=weight, at=at, kind=kind)
    last = dump.write(tmp_path / "2.sprof")
    assert [total(folded("-e", "wall", source)) for source in (last, tmp_path)] == [alone * MS,
                                                                                    with_earlier * MS]


@pytest.mark.parametrize("state, wait_status, ended, status", [
    (dumps.OPEN, 3 << 8, "exited", 3), (dumps.OPEN, 9, "abrupt", None), (DETACHED, None, "running", None)])
def test_a_recorder_can_say_how_it_left_the_process(tmp_path, state, wait_status, ended, status):
    path = Dump(version=2, state=state).write(tmp_path / "a.sprof")
    if wait_status is not None:
        with open(path, "r+b") as file:
            file.seek(216)
            file.write(struct.pack("<3Qi", dumps.BOOT_NS, MS, MS, wait_status))
    process, = exported(path)["processes"]
    assert (process["ended"], process["exit_status"]) == (ended, status)


@pytest.mark.parametrize("compiler", ["x86_64-linux-gnu-gcc", "aarch64-linux-gnu-gcc"])
def test_system_calls_have_the_names_that_each_cpu_s_headers_give(tmp_path, compiler):
    names = ["read", "futex", "clock_nanosleep", "epoll_pwait", "wait4", "getpid", "newfstatat", "clone3"]
    source = "#include <asm/unistd.h>\n" + " ".join(f"__NR_{name}" for name in names)
    numbers = run([need(compiler), "-E", "-P", "-"], stdin_text=source).stdout.split()[-len(names):]
    dump = Dump(machine=dumps.X86_64 if "x86" in compiler else dumps.AARCH64, events=[CLOCK, WALL])
    for number in *numbers, 1000:
        dump.sample("main", event=1, bits=dumps.BLOCKED, syscall=int(number))
    activities = exported(dump.write(tmp_path / "a.sprof"))["activities"][1:]
    assert [a["syscall"] for a in activities] == [*names, "syscall 1000"]
    assert [a["kind"] for a in activities[:6]] == ["io", "lock", "sleep", "io", "child", "other"]
