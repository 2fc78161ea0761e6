"""What `report` and `info` say about profiles whose contents are known exactly."""
import json
import re

import pytest

import dumps
from dumps import BLOCKED, KERNEL, MS, NANOSECONDS, Dump
from harness import folded, selfprof

WALL_EVENTS = [("wall", NANOSECONDS, 10 * MS, dumps.WALL, 1), ("task-clock", NANOSECONDS, MS, dumps.PERF)]
READ, FUTEX, NANOSLEEP = 0, 202, 35


def report(*arguments):
    """The report, with each run of spaces as one, so that tests do not depend on column widths."""
    return re.sub(r"(?m)^ ", "", re.sub(" +", " ", selfprof("report", *arguments).stdout))


@pytest.fixture
def run(tmp_path):
    dump = Dump(arguments=["app", "two words"])
    dump.sample("main;parse;scan", 300, labels={"request": "search"})
    dump.sample("main;solve;solve;solve;scan", 100, labels={"request": "checkout"})
    dump.thread(2, "worker")
    dump.sample("start;store", 500)
    dump.sample("start;store", 25, weight=4 * MS, bits=KERNEL | dumps.TICK)
    dump.thread_exit(600 * MS)
    return dump.write(tmp_path / "a.sprof")


def test_the_default_report_is_one_screen_that_opens_with_trust(run):
    lines = report(run).splitlines()
    assert lines[:5] == ["app 'two words'", f"Run 1.00 s, 1 process, 2 threads; in {run.parent}",
                         "CPU 1.00 s sampled of 1.00 s used (100.0%); 925 samples; "
                         "stacks 100.0% whole; none lost",
                         "Elapsed mean parallelism 1.00; serial for 100.0% of the run", ""]
    assert report(run, "--trust").splitlines()[2:6] == [
        "CPU 1.00 s sampled of 1.00 s used (100.0%); 100 ms of it is system time",
        "Rate 925 samples at 1000 Hz of task-clock, from perf events", "Stacks 100.0% whole",
        "Lost no samples"]
    assert "60.0% 600 ms worker (102) store (100.0%)" in lines
    assert "30.0% 300 ms request=search scan (100.0%)" in lines and len(lines) <= 24


def test_system_time_is_shown_and_stays_with_its_function(run):
    assert "60.0% 600 ms 60.0% 100 ms store app" in report(run, "--functions")
    assert ("start;store;[kernel]", 100 * MS) in folded(run)


def test_total_time_counts_recursion_once(run):
    assert "0.0% 0 10.0% solve app" in report(run, "--functions", "--sort", "total")


def test_trees_go_down_from_roots_and_up_from_leaves(run):
    assert ("40.0% 400 ms main\n30.0% 300 ms parse\n30.0% 300 ms 30.0% scan\n"
            "10.0% 100 ms solve (3 deep)\n10.0% 100 ms 10.0% scan\n") in report(run, "--top-down")
    assert ("40.0% 400 ms scan\n30.0% 300 ms parse\n30.0% 300 ms main\n"
            "10.0% 100 ms solve (3 deep)\n10.0% 100 ms main\n") in report(run, "--bottom-up")
    assert "solve" not in report(run, "--top-down", "--min", "20%")


@pytest.mark.parametrize("group, row", [
    ("thread", "60.0% 600 ms worker (102) store"), ("module", "100.0% 1.00 s app store (60.0%)"),
    ("process", "100.0% 1.00 s app (100)"), ("label:request", "60.0% 600 ms [no request]"),
    ("state", "10.0% 100 ms kernel"), ("thread-name,label", "10.0% 100 ms app / request=checkout"),
    ("time:500ms", "50.0% 500 ms 0.0s..0.5s scan (80.0%)\n50.0% 500 ms 0.5s..1.0s store")])
def test_groups_split_the_total(run, group, row):
    assert row in report(run, "--by", group)


def test_a_filter_says_how_much_it_keeps(run):
    assert "--focus solve keeps 100 ms of 1.00 s (10.0%)" in report(run, "--focus", "solve")


def test_all_that_limits_a_profile_is_said_first(tmp_path):
    dump = Dump(events=[("task-clock", NANOSECONDS, MS, dumps.TIMER)], cpu_ns=800 * MS, lost=25, stop=3,
                handler_ns=2 * MS, handler_calls=100, service_ns=6 * MS)
    dump.sample("main", 70, weight=4 * MS, bits=dumps.TICK)
    dump.sample("main", 10, weight=4 * MS, bits=dumps.TICK | dumps.RECOVERED)
    dump.sample("deep", 15, weight=4 * MS, bits=dumps.TICK | dumps.CUT)
    dump.sample("jit", 5, weight=4 * MS, bits=dumps.TICK | dumps.NO_RULE)
    dump.add(dumps.NOTE, "three threads were not sampled")
    text = report(dump.write(tmp_path / "a.sprof")).split("\n\n")[0]
    for words in ["400 ms sampled of 800 ms used (50.0%); 400 ms is in no sample", "250 Hz (1000 Hz asked)",
                  "from CPU timers", "80.0% whole; 15.0% cut at SELFPROF_DEPTH; 5.0% end in code with no",
                  "10.0% rest on a frame recovered", "25 samples (20.0%)", "the disk was full",
                  "8.00 ms in the profiler (1.0% of CPU time), 20.0 us a signal", "three threads were not"]:
        assert words in text


def test_the_process_tree_shows_commands_and_endings(tmp_path):
    Dump(pid=10, arguments=["sh", "-c", "make; true"], exit_status=3).write(tmp_path / "1.sprof")
    Dump(pid=11, ppid=10, program="sh", start=MS, flags=dumps.FORKED, state=dumps.EXECED).write(
        tmp_path / "2.sprof")
    Dump(pid=11, ppid=10, program="make", start=2 * MS, flags=0).write(tmp_path / "3.sprof")
    Dump(pid=13, ppid=10, program="true", start=3 * MS, flags=0).write(tmp_path / "4.sprof")
    Dump(pid=12, ppid=11, program="cc", start=4 * MS, flags=0, state=dumps.OPEN).write(tmp_path / "5.sprof")
    tree = selfprof("report", tmp_path).stdout
    rows = [line[line.index(" 1"):] for line in tree.splitlines()[-5:]]
    assert rows == [" 10  exit 3    sh -c 'make; true'", " 11  exec        sh (forked)",
                    " 11  exit 0      make", " 12  abruptly      cc", " 13  exit 0      true"]
    summary = json.loads(selfprof("info", "--json", tmp_path).stdout)
    assert [(p["parent"], p["previous"], p["ended"], p["exit_status"]) for p in summary["processes"]] == [
        (None, None, "exited", 3), (0, None, "exec", None), (0, 1, "exited", 0), (0, None, "exited", 0),
        (2, None, "abrupt", None)]
    assert [t["ended"] for t in summary["threads"]] == ["with-process"] * 4 + ["abrupt"]


def test_info_shows_how_threads_ended(run):
    threads = json.loads(selfprof("info", "--json", run).stdout)["threads"]
    assert [(t["name"], t["ended"], t["cpu_ns"]) for t in threads] == [
        ("app", "with-process", None), ("worker", "exited", 600 * MS)]
    assert re.search(r"102 +in order +worker", selfprof("info", run).stdout)


def test_the_spread_across_ranks_counts_ranks_without_the_function(tmp_path):
    for rank, count in enumerate([10, 20, 30, 90]):
        dump = Dump(pid=50 + rank, rank=rank)
        dump.sample("main;solve", count)
        dump.sample("main;output", 50 if rank == 0 else 0)
        dump.write(tmp_path / f"{rank}.sprof")
    Dump(pid=9, program="mpirun").write(tmp_path / "launcher.sprof")
    assert "75.0% 10.0 ms 25.0 ms 90.0 ms rank 3 solve\n25.0% 0 0 50.0 ms rank 0 output" in report(tmp_path)
    assert "100.0% 20.0 ms 45.0 ms 90.0 ms rank 3 main" in report(tmp_path, "--spread", "--sort", "total")


def test_counters_have_rates_ratios_scaling_marks_and_a_chart(tmp_path):
    dump = Dump(events=[])
    for index, name in enumerate(["cycles", "instructions", "page-faults", "cache-misses"]):
        dump.counter(index, name, interval=100 * MS, flags=index == 2)
    for step in range(1, 21):
        dump.reading(0, 1000, step * 100 * MS)
        dump.reading(1, 750, running=MS // 2)
        dump.reading(2, 400 if step == 11 else 0)
        dump.reading(3, 0, running=0)
    path = dump.write(tmp_path / "a.sprof")
    text = report(path)
    assert "30,000 instructions 15,000/s 1.50 instructions per cycle scaled: counted 50.0% of the" in text
    assert "400 page-faults 200/s user mode only" in text and "not counted cache-misses" in text
    assert f"|{' ' * 30}███{' ' * 27}|" in selfprof("report", path).stdout
    rows = selfprof("export", "-f", "csv", "--event", "page-faults", "--time", "1s..1.2s", path).stdout
    assert rows == "time_s,pid,event,value\n1.100000,100,page-faults,400\n1.200000,100,page-faults,0\n"


@pytest.fixture
def waiting(tmp_path):
    dump = Dump(events=WALL_EVENTS, last=1000 * MS)
    dump.sample("main;compute", 100, event=1)
    dump.sample("main;fetch;read", weight=0, bits=BLOCKED, syscall=READ, kind=dumps.WAITING)
    dump.sample("main;fetch;read", weight=400 * MS, bits=BLOCKED, syscall=READ)
    dump.sample("main;compute", weight=100 * MS, bits=dumps.RUNNABLE)
    dump.sample("main;pthread_join", weight=400 * MS, bits=BLOCKED, syscall=FUTEX)
    for thread in range(2, 53):
        stack = "start;update;pthread_mutex_lock" if thread == 2 else "start;pool;pthread_cond_wait"
        dump.thread(thread, "pool", at=0)
        dump.sample(stack, weight=0, bits=BLOCKED, syscall=FUTEX, at=0, kind=dumps.WAITING)
    return dump.write(tmp_path / "a.sprof")


def test_wall_time_is_running_and_waiting_together(waiting):
    assert dict(folded(waiting)) == {
        "main;compute": 100 * MS, "main;compute;[runnable]": 100 * MS,
        "main;fetch;read;[blocked: read]": 400 * MS, "main;pthread_join;[blocked: futex]": 400 * MS,
        "start;update;pthread_mutex_lock;[blocked: futex]": 1000 * MS,
        "start;pool;pthread_cond_wait;[blocked: futex]": 50_000 * MS}
    assert dict(folded(waiting, "--event", "task-clock")) == {"main;compute": 100 * MS}
    assert "1.00 s 100 ms 100 ms 800 ms 100.0% 100 with its process app" in report(waiting, "--threads")


def test_idle_pools_and_joins_do_not_bury_the_waits(waiting):
    text = report(waiting, "--trust")
    assert "52.0 s accounted for, of 52.0 s that the threads lived" in text
    assert "62.5% 1.00 s blocked on a lock\n25.0% 400 ms blocked on I/O" in text
    assert ("Waiting in\n62.5% 1.00 s 1 lock futex pthread_mutex_lock < update < start\n"
            "25.0% 400 ms 1 I/O read read < fetch < main\n") in text
    assert "50.0 s 50 lock futex pthread_cond_wait < pool < start\n400 ms 1 child futex pthread_join" in text
    assert "Running in\n6.2% 100 ms 6.2% compute\n" in text
    assert "Waiting in\n96.2% 50.0 s 50 lock" in report(waiting, "--idle")


def test_a_pool_that_keeps_waiting_for_replies_is_not_idle(tmp_path):
    dump = Dump(events=WALL_EVENTS)
    for thread in range(2, 10):
        dump.thread(thread, "client", at=0)
        for reply in range(1, 11):
            dump.sample("start;query;read", weight=100 * MS, bits=BLOCKED, syscall=READ, at=reply * 100 * MS)
    assert "100.0% 8.00 s 8 I/O read" in report(dump.write(tmp_path / "a.sprof"))


def test_time_ranges_and_steps_take_their_part_of_a_wait(waiting):
    assert dict(folded(waiting, "--thread", "app", "--time", "0.2..0.3")) == {
        "main;fetch;read;[blocked: read]": 100 * MS}
    assert dict(folded(waiting, "--focus", "fetch", "--by", "time:250ms")) == {
        "0.00s..0.25s;main;fetch;read;[blocked: read]": 150 * MS,
        "0.25s..0.50s;main;fetch;read;[blocked: read]": 250 * MS}


def test_a_wait_across_a_rotation_is_counted_once(tmp_path):
    first = Dump(events=WALL_EVENTS, state=dumps.ROTATED, last=100 * MS)
    first.sample("nap", weight=0, bits=BLOCKED, syscall=NANOSLEEP, at=20 * MS, kind=dumps.WAITING)
    first.write(tmp_path / "a.0.sprof")
    second = Dump(events=WALL_EVENTS, sequence=1, start=100 * MS, image_start=0)
    second.sample("nap", weight=130 * MS, bits=BLOCKED, syscall=NANOSLEEP, at=150 * MS)
    second.write(tmp_path / "a.1.sprof")
    assert dict(folded(tmp_path)) == {"nap;[blocked: nanosleep]": 130 * MS}


def test_system_calls_are_those_of_the_dumps_machine(tmp_path):
    for pid, machine in enumerate([dumps.X86_64, dumps.AARCH64], 1):
        dump = Dump(events=WALL_EVENTS, machine=machine, pid=pid, module=f"app{pid}")
        dump.sample(f"on{machine}", bits=BLOCKED, syscall=73)
        dump.write(tmp_path / f"{pid}.sprof")
    assert {stack.split(";")[-1] for stack, _ in folded(tmp_path)} == {"[blocked: flock]", "[blocked: ppoll]"}
