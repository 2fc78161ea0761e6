"""Runs the storm at 10 kHz, and watches for hangs, crashes, growth and bad dumps.

SOAK_SECONDS and SOAK_SEED choose the run. SELFPROF_* settings are passed on, and SOAK_BARE=1 leaves the
library out, which tells a fault of the storm's or of libc's from one of ours.
"""
import os
import random
import re
import select
import shutil
import signal
import subprocess
import time
from pathlib import Path

import pytest

from accounting import footprint, summary
from harness import clean_environment, compile_program, preload, run

SECONDS = float(os.environ.get("SOAK_SECONDS", 600))
SEED = int(os.environ.get("SOAK_SEED", 1))
BARE = bool(os.environ.get("SOAK_BARE"))
PATIENCE_SECONDS = 120  # for a round, which takes about one
FEWEST_ROUNDS = 6
# What may be gained without a leak: libc keeps up to 40 MB of thread stacks, and our own tables fill.
# A round starts some 800 threads, so one mapping lost for each is far beyond this.
SLACK = {"memory_kb": 8192, "address_space_kb": 65536, "mappings": 64, "descriptors": 0, "timers": 0,
         "threads": 0}


def whereabouts(group):
    """What each thread of a process group is doing."""
    text = ""
    for pid in run(["pgrep", "-g", group], check=False).stdout.split():
        tasks = Path(f"/proc/{pid}/task").glob("*")
        files = [task / name for task in tasks for name in ("status", "syscall")]
        text += run(["grep", "-sE", "^(Name|State|SigPnd|SigBlk|[-0-9]|running)", *files], check=False).stdout
        if shutil.which("gdb"):
            text += run(["gdb", "-batch", "-p", pid, "-ex", "thread apply all bt 24"], check=False).stdout
    return text


def await_calm(storm):
    if not select.select([storm.stdout], [], [], PATIENCE_SECONDS)[0]:
        pytest.fail(f"the storm hung:\n{whereabouts(storm.pid)}", pytrace=False)
    said = os.read(storm.stdout.fileno(), 4096).decode()
    assert said == "calm\n", said or f"the storm ended with {storm.wait()}"


def read_whole(folder):
    read = summary(folder, timeout=1200)
    assert read["warnings"] == [] and not any(dump["damaged"] for dump in read["dumps"])
    assert not any(process["stopped_because"] for process in read["processes"]), read["notes"]
    return read


def set_aside_children(profile, pid, folder):
    folder.mkdir()
    for dump in profile.glob("*.sprof"):
        if not re.match(rf"storm-{pid}\b", dump.name):
            dump.rename(folder / dump.name)
    return folder


def check_growth(readings):
    """A leak raises the floor, while a passing peak does not."""
    third = len(readings) // 3
    for name, slack in SLACK.items():
        values = [reading[name] for reading in readings]
        early, late = max(values[:third]), min(values[-third:])
        print(f"{name:17} first {values[0]}, at most {early} in the first third, last {values[-1]}")
        assert late <= early + slack, f"{name} grew: {values[::max(1, len(values) // 40)]}"


def test_a_storm_neither_hangs_nor_crashes_nor_grows(tmp_path):
    for frame in 64, 128, 256:
        compile_program("soak/plugin.cc", tmp_path, "-shared", "-fPIC", f"-DFRAME={frame}",
                        name=f"plugin{frame}.so")
    program = compile_program("soak/storm.cc", tmp_path, "-std=gnu++17", "-Wl,-z,now", "-ldl")
    profile, dice, readings, children = tmp_path / "run", random.Random(SEED), [], 0
    chosen = {k: v for k, v in os.environ.items() if k.startswith("SELFPROF_") and k != "SELFPROF_TEST_BUILD"}
    settings = {} if BARE else {k: str(v) for k, v in preload(profile, freq="10k").items()} | chosen
    print(f"\nseed {SEED}, {SECONDS:g} s, in {tmp_path}")
    # Each further arena would be 64 MB of address space, gained at a moment of libc's choosing.
    environment = clean_environment() | settings | {"MALLOC_ARENA_MAX": "4"}
    with subprocess.Popen([program], env=environment, cwd=tmp_path, start_new_session=True, bufsize=0,
                          stdin=subprocess.PIPE, stdout=subprocess.PIPE, stderr=subprocess.STDOUT) as storm:
        try:
            end, finished = time.monotonic() + SECONDS, None
            while time.monotonic() < end or len(readings) < FEWEST_ROUNDS:
                storm.stdin.write(b"%d\n" % dice.getrandbits(28))
                if finished:  # read and dropped as the storm goes on, or they would fill the disk
                    children += len(read_whole(finished)["processes"])
                    shutil.rmtree(finished)
                await_calm(storm)
                readings.append(footprint(storm.pid))
                finished = not BARE and set_aside_children(profile, storm.pid, tmp_path / "children")
            storm.stdin.close()
            assert storm.wait(timeout=2 * PATIENCE_SECONDS) == 0
        finally:
            if storm.returncode is None:
                os.killpg(storm.pid, signal.SIGKILL)
        assert storm.stdout.read() == b""
    print(f"{len(readings)} rounds; the dumps of {children} child images read whole")
    check_growth(readings)
    if not BARE:
        read = read_whole(profile)
        trust = read["trust"]
        print(f"{len(read['threads'])} threads in the storm's own dump")
        for line in trust["lines"]:
            print(f"{line['topic']}: {line['text']}")
        assert [process["ended"] for process in read["processes"]] == ["exited"]
        assert children > 0 and trust["samples"] > 0 and trust["lost"] == 0
        # Of CPU time: in wall time, most of these threads end before their waits can be looked at.
        assert summary(profile, "--event", "task-clock", timeout=1200)["trust"]["whole_share"] >= 0.99
        shutil.rmtree(profile)
