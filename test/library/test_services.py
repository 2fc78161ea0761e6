"""What a profiler that is left on needs: counters, the flight recorder, rotation, limits, the API, labels."""
import csv
import errno
import re
import signal

import pytest

from harness import (BUILD, LINK_LIBRARY, compile_program, folded, milliseconds, preload, run, selfprof,
                     total)
from probes import need_perf
from steps import exported, info, parse, perform, program, running, time_of_day_ms
from tolerance import near, near_share

LINKED = ("-DLINKED", *LINK_LIBRARY)
OFF, PAUSED, RECORDING = range(3)


def results(steps, name):
    return [step.result for step in steps if step.name == name]


def cpu(folder, function, *options):
    return milliseconds(folded(folder, *options), f";{function};")


def test_by_default_there_is_no_extra_thread(tmp_path):
    assert results(perform(tmp_path, "first=30", "threads"), "threads") == [1]


@pytest.mark.parametrize("setting", ["keep=1s", "rotate=1s", "start=paused", "counters=page-faults"])
def test_only_an_interval_or_wall_time_needs_a_thread(tmp_path, setting):
    if "counters" in setting:
        need_perf()
    assert results(perform(tmp_path, "threads", **dict([setting.split("=")])), "threads") == [1]


def test_readings_keep_pace_while_the_host_sleeps_and_add_up(tmp_path):
    need_perf()
    _, touch, _ = perform(tmp_path, "nap=500", "touch=400", "nap=500", counters="page-faults",
                          counter_interval="10ms")
    profile = info(tmp_path)
    text = selfprof("export", "--format", "csv", tmp_path).stdout
    assert text.startswith("time_s,pid,event,value\n")
    rows = [(time_of_day_ms(profile, float(row["time_s"]) * 1e9), int(row["value"]))
            for row in csv.DictReader(text.splitlines())]
    gaps = sorted(later[0] - earlier[0] for earlier, later in zip(rows, rows[1:]))
    assert gaps[len(gaps) // 2] == pytest.approx(10, abs=2)
    assert 60 <= len(rows) <= (rows[-1][0] - rows[0][0]) / 10 + 3
    during = [value for (before, _), (time, value) in zip(rows, rows[1:])
              if time > touch.start_ms - 20 and before < touch.end_ms + 1]
    assert 400 <= sum(during) < 450
    assert sum(value for _, value in rows) == profile["counters"][0]["total"] < 600


def test_counters_take_in_ended_threads_and_children(tmp_path):
    need_perf()
    perform(tmp_path, "thread=touch=1000", "thread=touch=1000", "child=touch=1000", "first=50",
            counters="page-faults,task-clock")
    faults, clock = info(tmp_path)["counters"]
    assert 3000 <= faults["total"] < 3500 and clock["total"] >= 45e6
    assert re.search(r"3,\d\d\d .*page-faults", selfprof("report", "--counters", tmp_path).stdout)


def test_counters_leave_out_a_pause_or_say_that_they_do_not(tmp_path):
    need_perf()
    perform(tmp_path / "region", "touch=1000", "start", "touch=100", "stop", "touch=1000", start="paused",
            counters="page-faults")
    assert 100 <= info(tmp_path / "region")["counters"][0]["total"] < 200
    perform(tmp_path / "timed", "nap=200", "touch=1000", duration="100ms", counters="page-faults")
    assert any("paused" in note for note in info(tmp_path / "timed")["notes"])


def test_an_interval_under_10_ms_is_refused_and_the_totals_remain(tmp_path):
    need_perf()
    done = run([program(), "touch=400", "threads"],
               env=preload(tmp_path, counters="page-faults", counter_interval=5))
    assert "10 ms" in done.stderr and "refused" in done.stderr
    assert parse(done.stdout.splitlines()[-1]).result == 1
    assert info(tmp_path)["counters"][0]["total"] >= 400


def test_a_killed_flight_recorder_has_only_the_latest_time(tmp_path):
    *_, last = perform(tmp_path, "busy=2000", "busy_again=2500", "raise=9", keep="1s",
                       status=-signal.SIGKILL)
    stacks, profile = folded(tmp_path), exported(tmp_path)
    assert total(stacks, ";busy_again;") > 0 == total(stacks, "run_step;busy;")
    age = last.end_ms - time_of_day_ms(profile, profile["samples"][0]["time_ns"])
    assert 900 <= age <= 2000


def test_a_flight_recorder_by_size_is_bounded_in_disk_and_memory(tmp_path):
    need_perf()
    keep, sizes, resident = 64 << 10, [], []
    with running(env=preload(tmp_path, keep="64K", freq=4000)) as host:
        host.do("first=50")
        for _ in range(8):
            host.do("varied=150")
            sizes.append(sum(dump.stat().st_size for dump in tmp_path.glob("*.sprof")))
            resident.append(host.do("resident").result)
    profile = info(tmp_path)
    assert min(dump["sequence"] for dump in profile["dumps"]) > 8
    assert 0.9 * keep <= min(sizes) and max(sizes) <= 2 * keep
    assert max(resident) - resident[1] < 512 << 10
    assert profile["trust"]["whole_share"] > 0.99 and cpu(tmp_path, "first") == 0
    assert profile["trust"]["lost"] == 0


def test_rotation_loses_and_doubles_nothing(tmp_path):
    need_perf()
    marks = [f"mark={i}" for i in range(30)]
    perform(tmp_path, "spawn=second=600", *(step for mark in marks for step in ("first=20", mark)), "join",
            rotate="100ms", counters="task-clock", counter_interval="20ms")
    whole, dumps = exported(tmp_path), sorted(tmp_path.glob("*.sprof"))
    assert sorted(dump["sequence"] for dump in whole["dumps"]) == list(range(len(dumps)))
    assert len(dumps) >= 5 and len(whole["processes"]) == 1 and whole["trust"]["lost"] == 0
    assert [f"mark={mark['name']}" for mark in whole["marks"]] == marks
    moments = [(sample["thread"], sample["time_ns"], sample["activity"]) for sample in whole["samples"]]
    assert len(set(moments)) == len(moments)
    assert (cpu(tmp_path, "first"), cpu(tmp_path, "second")) == (near(600), near(600))
    assert whole["counters"][0]["total"] / 1e6 == near(1200)

    alone = [info(dump) for dump in dumps]
    assert sum(each["trust"]["samples"] for each in alone) == len(moments)
    assert all(each["trust"]["whole_share"] > 0.95 for each in alone if each["trust"]["samples"] > 20)
    assert all(each["warnings"] == [] and each["command"] == whole["command"] for each in alone)


def test_rotation_keeps_every_sample_of_an_event_that_can_be_counted_exactly(tmp_path):
    """Each fault is a sample, under a stack of its own. Two threads write while the dumps change."""
    need_perf("page-faults")
    perform(tmp_path, "spawn=touch_slowly=6000", "touch_slowly=6000", "join", events="page-faults", period=1,
            rotate="100ms")
    profile, stacks = info(tmp_path), folded(tmp_path)
    assert len(profile["dumps"]) >= 5 and profile["trust"]["lost"] == 0
    for root in "main", "start_thread":
        pokes = (re.search(f";{root};.*;touch_slowly(;poke|;poke_odd)+$", stack) for stack, _ in stacks)
        assert len({found[0] for found in pokes if found}) == 6000


def test_a_paused_run_records_nothing(tmp_path):
    perform(tmp_path, "first=100", "child=first=50", "thread=first=50", start="paused")
    assert info(tmp_path)["trust"]["samples"] == 0


def test_delay_and_duration_bound_the_samples(tmp_path):
    perform(tmp_path, "spawn=busy=1200", "child=busy_again=1200", "join", delay="400ms", duration="500ms")
    profile = exported(tmp_path)
    for process in (0, 1):
        times = [sample["time_ns"] / 1e6 for sample in profile["samples"]
                 if profile["threads"][sample["thread"]]["process"] == process]
        assert 400 <= min(times) < 650 < max(times) <= 900


def test_max_samples_is_for_each_thread(tmp_path):
    perform(tmp_path, "first=150", "thread=second=150", max_samples=25)
    profile = info(tmp_path)
    assert [thread["samples"] for thread in profile["threads"]] == [25, 25]
    assert any("SELFPROF_MAX_SAMPLES" in note for note in profile["notes"])


def linked(folder, *steps):
    done = run([program(*LINKED), *steps], cwd=folder)
    assert done.stderr == ""
    return [parse(line) for line in done.stdout.splitlines()]


def test_a_linked_library_does_nothing_until_asked(tmp_path):
    steps = linked(tmp_path, "first=30", "status", "label=a=b", "mark=m", "stop", "snapshot=copy")
    assert [step.result for step in steps[1:]] == [OFF, 0, 0, 0, -errno.ESHUTDOWN]
    assert list(tmp_path.iterdir()) == []


def test_a_program_profiles_regions_of_itself(tmp_path):
    steps = linked(tmp_path, "third=100", "start", "status", "first=200", "stop", "status", "third=100",
                   "start", "second=200", "stop")
    folder, = tmp_path.iterdir()
    assert results(steps, "status") == [RECORDING, PAUSED]
    assert [cpu(folder, name) for name in ("first", "second", "third")] == [near(200), near(200), 0]
    assert info(folder)["trust"]["used_cpu_ns"] / 1e6 == near(400)


def test_threads_from_before_the_start_are_sampled(tmp_path):
    linked(tmp_path, "spawn=meet=first=300", "nap=50", "start", "meet", "join", "thread=second=200")
    stacks = folded(*tmp_path.iterdir())
    assert milliseconds(stacks, "start_thread;.*;first;") == near(300)
    assert milliseconds(stacks, "start_thread;.*;second;") == near(200)


def test_the_rate_changes_while_running(tmp_path):
    need_perf()
    steps = perform(tmp_path, "frequency=200", "first=300", "frequency=4000", "second=300", "frequency=0")
    counts = folded(tmp_path, value="samples")
    assert results(steps, "frequency") == [0, 0, -errno.ERANGE]
    assert 40 < total(counts, ";first;") < 90 and 900 < total(counts, ";second;") < 1400
    assert (cpu(tmp_path, "first"), cpu(tmp_path, "second")) == (near(300, ticks=True), near(300))


def test_a_program_takes_its_own_snapshot(tmp_path):
    perform(tmp_path / "run", "first=150", f"snapshot={tmp_path}/a/copy", "second=150")
    assert (cpu(tmp_path / "a/copy", "first"), cpu(tmp_path / "a/copy", "second")) == (near(150), 0)
    assert cpu(tmp_path / "run", "second") == near(150)


def test_optional_calls_do_nothing_without_the_library_and_reach_it_when_preloaded(tmp_path):
    calls = ["start", "label=a=b", "mark=m", "frequency=500", "first=100", "stop", "status", "second=50"]
    bare = run([program(), *calls], cwd=tmp_path).stdout.splitlines()
    assert [parse(line).result for line in bare] == [-errno.ENOSYS] * 4 + [0, -errno.ENOSYS, OFF, 0]
    assert list(tmp_path.iterdir()) == []
    assert [step.result for step in perform(tmp_path, *calls, start="paused")] == [0] * 6 + [PAUSED, 0]
    assert (cpu(tmp_path, "first", "--label", "a=b"), cpu(tmp_path, "second")) == (near(100), 0)


@pytest.mark.parametrize("suffix", [".c", ".cc"])
@pytest.mark.parametrize("flags", [["-DSELFPROF_OPTIONAL"], LINK_LIBRARY], ids=["optional", "linked"])
def test_the_header_is_clean_in_c_and_cxx(tmp_path, suffix, flags):
    source = tmp_path / f"user{suffix}"
    source.write_text('#include <selfprof.h>\nint main(void) { selfprof_label_set("a", "b"); '
                      'selfprof_mark("m"); return selfprof_status(); }\n')
    run([compile_program(source, tmp_path, "-Wall", "-Wextra", "-Wpedantic", "-Werror", *flags)])


def test_labels_belong_to_a_thread_and_marks_bound_a_range(tmp_path):
    steps = perform(tmp_path, "label=user=ann", "label=kind=a", "first=150", "mark=middle", "label=kind=b",
                    "thread=third=100", "second=150", "mark=late", "label=user", "first=100", "unlabel",
                    "label=big=" + "x" * 300, "third=100")
    assert results(steps, "label") == [0, 0, 0, 0, -errno.ENOSPC]
    assert {"kind": "a", "user": "ann"} in info(tmp_path)["labels"]
    for label, expected in ("kind=a", 150), ("kind=b", 250), ("user=ann", 300):
        assert milliseconds(folded(tmp_path, "--label", label)) == near(expected)
    assert cpu(tmp_path, "third", "--label", "kind") == 0
    between = folded(tmp_path, "--time", "middle..late")
    assert (milliseconds(between, ";first;"), milliseconds(between, ";second;")) == (0, near(150))


def test_a_label_takes_no_system_call(tmp_path):
    perform(tmp_path, "label_without_calls", status=42)


def test_the_example_server_splits_three_to_one(tmp_path):
    need_perf()
    run([BUILD / "examples/labelled_server"], env=preload(tmp_path, freq=4000))
    checkout, search = (total(folded(tmp_path, "--label", f"request={kind}"))
                        for kind in ("checkout", "search"))
    assert checkout / (checkout + search) == near_share(0.75, points=2)
    report = selfprof("report", tmp_path).stdout
    assert report.index("request=checkout") < report.index("request=search")


def test_the_example_region_leaves_out_its_setting_up(tmp_path):
    run([BUILD / "examples/region"], cwd=tmp_path)
    stacks = folded(*tmp_path.iterdir())
    assert total(stacks, ";solve") > 0.95 * total(stacks) and total(stacks, "set_up") == 0
