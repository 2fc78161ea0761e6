"""Wall time: each wait under its stack, held to what the host measured; and our own thread."""
import os
import re

import pytest

from harness import BUILD, compile_program, folded, milliseconds, need, preload, run, selfprof, total
from probes import need_perf, need_root
from steps import ORDINARY_USER, info, open_folder, perform
from tolerance import near

MAIN, THREAD = "^_start;.*;main;run_step;", "^[^[]*start_thread;run_step;"
FRAME_POINTERS = {"kept": ("-fno-omit-frame-pointer",), "omitted": (),
                  "O0": ("-O0", "-fno-omit-frame-pointer")}


def wall(*steps, **options):
    """Returns the folder, and the last step of each name."""
    folder = open_folder()
    options = {"user": ORDINARY_USER, "events": "wall", **options}
    return folder, {step.name: step for step in perform(folder, *steps, **options)}


def blocked(stacks, stack, call=""):
    return milliseconds(stacks, rf"{stack};.*\[blocked: {call}")


def as_measured(step):
    """The looks at a waiting thread are 10 ms apart, which is as coarse as the tick."""
    return near(step.blocked_ms, ticks=True)


def assert_states_add_up(folder):
    for thread in info(folder)["threads"]:
        lifetime = thread["end_ns"] - thread["start_ns"]
        assert sum(thread["state_weight"].values()) == pytest.approx(lifetime, rel=0.05, abs=10e6), thread


@pytest.mark.parametrize("build", FRAME_POINTERS)
def test_each_wait_is_under_its_whole_stack(build):
    folder, steps = wall("lock", "spawn=lock", "nap=300", "polls=40", "unlock", "join",
                         flags=FRAME_POINTERS[build])
    stacks = folded(folder)
    assert blocked(stacks, MAIN + "nap", "clock_nanosleep") == as_measured(steps["nap"])
    assert blocked(stacks, MAIN + "polls", "p?poll") == as_measured(steps["polls"])
    assert blocked(stacks, THREAD + "lock", "futex") == as_measured(steps["lock"])
    assert steps["lock"].blocked_ms > 600
    assert (info(folder)["trust"]["recovered_weight"] > 0) == (build != "omitted")
    assert_states_add_up(folder)


def test_a_frame_that_has_grown_is_recovered_or_marked_but_never_wrong():
    folder, steps = wall("nap=20", "first=20", "nap_under_alloca=300")
    stacks = folded(folder)
    right = blocked(stacks, MAIN + "nap_under_alloca;nap")
    marked = blocked(stacks, r"^\[incomplete\];nap_under_alloca;nap")
    assert right + marked == as_measured(steps["nap_under_alloca"])


def test_running_and_waiting_for_a_cpu_are_told_apart_and_add_up():
    cpus = os.sched_getaffinity(0)
    os.sched_setaffinity(0, {min(cpus)})
    try:
        folder, steps = wall("spawn=second=400", "first=400", "join", "nap=200")
    finally:
        os.sched_setaffinity(0, cpus)
    stacks, first = folded(folder), steps["first"]
    queued = milliseconds(stacks, r";first;.*\[runnable\]")
    assert queued == near(first.end_ms - first.start_ms - 400) and queued > 200
    assert milliseconds(stacks, r";first;[^[]*(\[kernel\])?$") == near(400)
    assert blocked(stacks, ";first") < 20
    assert_states_add_up(folder)


def test_a_wait_that_a_kill_cuts_short_is_kept():
    folder, steps = wall("lock", "spawn=lock", "nap=600", "raise=9", status=-9)
    assert blocked(folded(folder), THREAD + "lock") == pytest.approx(steps["nap"].blocked_ms, abs=150)


def test_waits_are_neither_lost_nor_doubled_by_rotation():
    folder, steps = wall("lock", "spawn=lock", "nap=800", "unlock", "join", rotate="200ms")
    assert len(info(folder)["dumps"]) >= 4
    assert blocked(folded(folder), THREAD + "lock") == as_measured(steps["lock"])


def test_a_crowds_waits_fill_the_window_of_a_recorder_that_rotates_among_them(tmp_path):
    """Each dump is full before a round of looks is over."""
    run([compile_program("programs/crowd.c", tmp_path, "-pthread")],
        env=preload(tmp_path / "run", events="wall", keep="64K"))
    assert min(dump["sequence"] for dump in info(tmp_path / "run")["dumps"]) > 0
    share = re.search(r"^Wall .*\(([\d.]+)%\)", selfprof("report", tmp_path / "run").stdout, re.M)
    assert 95 <= float(share[1]) <= 102


def test_a_pause_is_not_counted_as_waiting():
    folder, steps = wall("nap=100", "stop", "nap=500", "start", "polls=40")
    stacks = folded(folder)
    assert blocked(stacks, ";nap") < 200
    assert blocked(stacks, ";polls") == as_measured(steps["polls"])


def test_waits_carry_their_threads_labels():
    folder, steps = wall("label=phase=slow", "nap=300", "unlabel", "polls=20")
    assert blocked(folded(folder, "--label", "phase=slow"), ";nap") == as_measured(steps["nap"])


def test_one_thread_of_ours_serves_waits_and_counters_and_is_not_in_the_profile():
    need_perf(user=ORDINARY_USER)
    folder, steps = wall("nap=100", "threads", counters="page-faults", counter_interval=10)
    assert steps["threads"].result == 2
    assert [thread["name"] for thread in info(folder)["threads"]] == ["steps"]


def test_our_thread_starts_again_after_fork():
    folder, steps = wall("child=nap=300")
    stacks = folded(folder)
    assert blocked(stacks, MAIN + "child;run_step;nap") == as_measured(steps["nap"])
    assert blocked(stacks, MAIN + "child", "wait4") == as_measured(steps["child"])


def test_our_thread_does_not_outlive_the_hosts():
    folder, steps = wall("spawn=nap=400", "leave")
    assert blocked(folded(folder), THREAD + "nap") == as_measured(steps["nap"])
    assert info(folder)["processes"][0]["ended"] == "exited"


def test_our_thread_steps_aside_for_unshare():
    if run([need("unshare"), "--user", "true"], user=ORDINARY_USER, check=False).returncode:
        pytest.skip("user namespaces are forbidden here")
    folder, steps = wall("polls=5", "unshare", "nap=300", "threads")
    assert (steps["unshare"].result, steps["threads"].result) == (0, 2)
    assert blocked(folded(folder), MAIN + "nap") == as_measured(steps["nap"])


def test_after_a_change_of_user_waits_are_counted_and_missing_stacks_explained():
    need_root()
    folder, steps = wall("polls=20", "setuid=65534", "nap=300", user=None)
    stacks = folded(folder)
    assert steps["setuid"].result == 0
    assert blocked(stacks, MAIN + "polls") == as_measured(steps["polls"])
    if any("change of user" in note for note in info(folder)["notes"]):
        assert milliseconds(stacks, r"^\[not seen\];\[blocked") == as_measured(steps["nap"])
    else:
        assert blocked(stacks, MAIN + "nap") == as_measured(steps["nap"])
    assert_states_add_up(folder)


PYTHON_THREADS = """
import concurrent.futures, queue, select, threading, time
jobs, lock = queue.Queue(), threading.Lock()
def work():
    while jobs.get():
        with lock:
            time.sleep(0.02)
        sum(range(20000))
with concurrent.futures.ThreadPoolExecutor(5) as pool:
    pool.submit(select.select, [], [], [], 0.7)
    for _ in range(4):
        pool.submit(work)
    for job in [1] * 40 + [0] * 4:
        jobs.put(job)
"""


def test_a_threaded_python_programs_waits_are_under_whole_stacks(tmp_path):
    run([need("python3"), "-c", PYTHON_THREADS], env=preload(tmp_path, events="wall"))
    waits = [(stack, n) for stack, n in folded(tmp_path) if "[blocked" in stack]
    assert total(waits, r"^[^[]") >= 0.95 * total(waits) > 3e9


def test_the_examples_top_two_waits_are_its_lock_and_its_pipe(tmp_path):
    report = selfprof("record", "--wall", "-o", tmp_path, BUILD / "examples/waits").stderr
    lock, pipe = report.split("Waiting in")[1].splitlines()[1:3]
    assert re.search(r"lock +futex +pthread_mutex_lock < add_price", lock)
    assert re.search(r"I/O +read +fgets < fetch_price", pipe)
