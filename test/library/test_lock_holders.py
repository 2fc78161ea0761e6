"""Real threads at real locks: the waiting goes to the code that held them, by what the host measured."""
import functools
import re
import shutil
import subprocess
import time

import pytest

from harness import (LIBRARY, ROOT, clean_environment, compile_program, folded, milliseconds, run, selfprof,
                     total)
from steps import ORDINARY_USER, open_folder, public
from tolerance import between, near, near_share

WAITERS = 2
NAMES = {"heap": "0x[0-9a-f]+", "rwlock": "index_lock", "rwlock-read": "index_lock",
         "std::mutex": "store::cache_lock", "std::shared_mutex": "store::catalog_lock",
         "flockfile": r"_IO_stdfile_2_lock|libc\.so\.6\+0x[0-9a-f]+"}


@functools.cache
def program():
    return compile_program("programs/contended.cc", open_folder(), "-std=c++17")


def settings(folder, **more):
    return {"LD_PRELOAD": str(public(LIBRARY.name)), "SELFPROF_OUTPUT": str(folder),
            "SELFPROF_EVENTS": "wall",
            **{f"SELFPROF_{name.upper()}": value for name, value in more.items()}}


def perform(*scene, **more):
    """Returns the folder, and the milliseconds that the scene measured."""
    folder = open_folder()
    lines = run([program(), *scene], env=settings(folder, **more), user=ORDINARY_USER).stdout.splitlines()
    return folder, {name: float(ms) for name, ms in map(str.split, lines)}


def holders(folder, *options):
    return folded("--event", "lock-holder", *options, folder)


def behind(ms, waiters=WAITERS):
    """Each end of it is known to a look."""
    return between(waiters * (0.95 * ms - 25), waiters * (1.05 * ms + 25))


@pytest.mark.parametrize("kind", ["mutex", "recursive", "checked", "adaptive", "robust", "inheriting",
                                  "timed",
                                  *NAMES])
def test_waiting_goes_to_what_the_holder_did(kind):
    folder, took = perform("long", kind)
    stacks = holders(folder)
    assert milliseconds(stacks, r";hold;.*doze;.*\[blocked: clock_nanosleep") == behind(took["doze"])
    assert milliseconds(stacks, ";hold;.*compute;") == behind(took["compute"])
    assert not total(stacks, "bystander")
    assert re.search(rf" ({NAMES.get(kind, 'table_lock')}) +2 threads waited",
                     selfprof("report", folder).stdout)


@pytest.mark.parametrize("options", [{"source": "timer"}, {"rotate": "300ms"}], ids=["tick", "rotating"])
def test_holders_are_found_however_the_run_is_recorded(options):
    folder, took = perform("long", "mutex", **options)
    stacks = holders(folder)
    assert milliseconds(stacks, "doze") == behind(took["doze"])
    assert milliseconds(stacks, "compute") == behind(took["compute"])


@pytest.mark.parametrize("kind", ["readers", "semaphore"])
def test_a_lock_that_records_no_owner_blames_nobody(kind):
    folder, took = perform("long", kind)
    stacks = holders(folder)
    assert milliseconds(stacks, r"^\[holder not known\]$") == behind(took["doze"] + took["compute"])
    assert not total(stacks, "doze|compute|bystander")
    share = re.search(r"the holder is not known for ([\d.]+)%", selfprof("report", "--waits", folder).stdout)
    assert float(share[1]) > 99


def test_the_holder_may_be_in_another_process():
    folder, took = perform("shared")
    stacks = holders(folder)
    assert milliseconds(stacks, "doze") == behind(took["doze"] - 20, 1)
    assert milliseconds(stacks, "compute") == behind(took["compute"] - 10, 1)


def test_a_condition_variable_and_a_join_are_no_lock_waits():
    folder, took = perform("no-lock")
    assert milliseconds(folded(folder), "futex") > 1.5 * took["doze"]
    assert milliseconds(holders(folder)) < 0.1 * took["doze"]


def test_brief_holds_get_their_shares_and_code_outside_the_lock_gets_none():
    folder, took = perform("brief", "4", wall_freq="300")
    stacks = holders(folder)
    longer, shorter = total(stacks, "thrice"), total(stacks, "once")
    assert longer / (longer + shorter) == near_share(took["thrice"] / sum(took.values()), 6)
    assert total(stacks, "outside") == 0
    assert (longer + shorter) / total(stacks) == between(0.8)


def test_frequent_holds_that_make_nobody_wait_are_not_blamed():
    folder, caused = perform("rare", wall_freq="300")
    stacks = holders(folder)
    assert total(stacks, "once") / total(stacks) == near_share(caused["once"] / sum(caused.values()), 15)


def test_the_report_follows_a_chain_of_holders_to_its_end():
    folder, _ = perform("chain")
    report = selfprof("report", "--waits", folder).stdout
    assert re.search(r"held in .*go_between.*, waiting for inner_lock\n.* that is held in .*doze", report)
    assert "Deadlock" not in report


def test_locks_that_are_unmapped_while_watched_harm_nothing():
    folder, _ = perform("vanishing", wall_freq="1000", freq="5000")
    assert milliseconds(holders(folder), "doze") == between(300)
    assert re.search(r"\d+ locks +\d+ threads waited\n.*held in .*doze", selfprof("report", folder).stdout)


def cycle_in(folder):
    """For each thread, the lock that it holds and the one that it waits for."""
    return dict(re.findall(r"holds (\S+), and waits for (\S+) in\n.*\n +reach_for_next +contended\.cc:\d+",
                           selfprof("report", folder, check=False).stdout))


@pytest.mark.parametrize("size", [1, 2, 3])
def test_a_deadlock_is_named_while_it_lasts_and_after_sigkill(size):
    folder, ring = open_folder(), ["ring", "ring+0x28", "ring+0x50"][:size]
    expected = dict(zip(ring, ring[1:] + ring[:1]))
    with subprocess.Popen([program(), "deadlock", str(size)], env=clean_environment() | settings(folder),
                          stdout=subprocess.DEVNULL, user=ORDINARY_USER) as host:
        deadline = time.monotonic() + 60
        while not (alive := cycle_in(folder)) and time.monotonic() < deadline:
            time.sleep(0.05)
        host.kill()
    assert alive == expected
    assert cycle_in(folder) == expected
    assert f"Deadlock of {size} thread" in selfprof("report", "--waits", folder).stdout


def test_the_first_screen_of_the_example_names_the_holder_even_without_the_program(tmp_path):
    example = compile_program(ROOT / "examples/waits.c", tmp_path)
    selfprof("record", "--wall", "-o", tmp_path / "run", example)
    first_screen = "\n".join(selfprof("report", tmp_path / "run").stdout.split("\n")[:24])
    wanted = r"prices_lock +3 threads waited\n.*held in .*fetch_price < add_price"
    assert re.search(wanted, first_screen)
    example.unlink()
    assert re.search(wanted, selfprof("report", shutil.copytree(tmp_path / "run", tmp_path / "moved")).stdout)


@pytest.mark.parametrize("events", ["task-clock", "wall"])
def test_each_phase_gets_the_time_that_it_took(events):
    """With CPU time alone, the time that the machine gave to other programs is in no phase."""
    folder, took = perform("phases", events=events)
    stacks = folded("--event", "elapsed", folder)
    unplaced = milliseconds(stacks, r"^\[nothing running\]")
    assert milliseconds(stacks) == near(sum(took.values()), ticks=True)
    for phase, ms in took.items():
        assert milliseconds(stacks, phase) == between(0.9 * ms - unplaced, 1.1 * ms)
