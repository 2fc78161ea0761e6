"""The event elapsed, on dumps whose right answers are exact."""
import json
import random
import re

import pytest

from dumps import COUNT, FORKED, KERNEL, MS, PERF, Dump
from harness import ROOT, folded, milliseconds_by_leaf, selfprof, total
from scenes import FUTEX, NANOSLEEP, READ, LockDump

EVENT = ("--event", "elapsed")
NOTHING = "[nothing running]"


def by_leaf(*arguments):
    return milliseconds_by_leaf(folded(*EVENT, *arguments), "blocked|kernel")


def work(dump, thread, start, end, stack):
    dump.switch(thread)
    for tick in range(start + 1, end + 1):
        dump.sample(stack, at=tick * MS)


def serial_then_parallel(folder, serial=600, threads=4, name="run"):
    dump = Dump()
    work(dump, 1, 0, serial, "main;prepare")
    for thread in range(2, 2 + threads):
        dump.thread(thread, "worker", at=serial * MS)
        work(dump, thread, serial, serial + 400, "work;crunch")
    return dump.write(folder / name / "1.sprof").parent


@pytest.mark.parametrize("options, expected", [
    ([], {"prepare": 600, "crunch": 400}), (["--time", "0.5..0.7"], {"prepare": 100, "crunch": 100}),
    (["--thread", "102"], {"crunch": 100}), (["--focus", "prepare"], {"prepare": 600})])
def test_each_instant_is_divided_among_the_threads_that_ran(options, expected, tmp_path):
    assert by_leaf(*options, serial_then_parallel(tmp_path)) == pytest.approx(expected, abs=0.01)


def test_the_overview_says_when_cpu_time_points_the_wrong_way(tmp_path):
    report = selfprof("report", serial_then_parallel(tmp_path)).stdout
    assert "Elapsed mean parallelism 2.20; serial for 60.0% of the run\n" in report
    assert "top function is not crunch but prepare, with 60% of the run and 27% of the CPU time" in report
    assert "report --event elapsed " in report
    assert "elapsed" not in selfprof("report", serial_then_parallel(tmp_path, 100, name="b")).stdout.replace(
        str(tmp_path), "")


def test_a_builds_link_gets_its_true_share(tmp_path):
    Dump(pid=1, program="make", last=2000 * MS).write(tmp_path / "1.sprof")
    for pid, name, start, end in [*((pid, "cc1", 0, 1000) for pid in range(2, 10)), (10, "ld", 1100, 2000)]:
        dump = Dump(pid=pid, ppid=1, program=name, start=start * MS, flags=FORKED)
        work(dump, 1, start, end, f"main;{name}")
        dump.write(tmp_path / f"{pid}.sprof")
    assert by_leaf(tmp_path) == pytest.approx({"cc1": 1000, NOTHING: 100, "ld": 900})


def test_system_time_that_is_charged_late_covers_the_time_before(tmp_path):
    dump = Dump()
    dump.sample("main;store", at=500 * MS)
    dump.sample("main;store", weight=499 * MS, bits=KERNEL, at=500 * MS)
    dump.thread(2, "other", at=0)
    work(dump, 2, 0, 1000, "work;crunch")
    assert by_leaf(dump.write(tmp_path / "1.sprof")) == pytest.approx({"store": 250, "crunch": 750}, abs=1)


def test_threads_that_take_turns_on_one_cpu_leave_no_time_over(tmp_path):
    dice, dump, used, now = random.Random(1), Dump(), {1: 0, 2: 0}, 0
    dump.thread(2, "other")
    for turn in range(1000):
        thread, length = 1 + turn % 2, dice.randint(MS // 5, 3 * MS)
        dump.switch(thread)
        for due in range(used[thread] // MS + 1, (used[thread] + length) // MS + 1):
            dump.sample(f"main;side_{thread}", at=now + due * MS - used[thread])
        used[thread] += length
        now += length
    shares = by_leaf(path := dump.write(tmp_path / "1.sprof"))
    assert [shares["side_1"], shares["side_2"]] == pytest.approx([used[1] / MS, used[2] / MS], rel=0.04)
    assert shares.get(NOTHING, 0) < 0.01 * now / MS
    assert float(re.search(r"serial for ([\d.]+)%", selfprof("report", path).stdout)[1]) > 97


def test_a_lull_goes_to_the_wait_that_ended_it(tmp_path):
    """A look may see the ends of a chain of waits in any order, and a ticker ends many lulls."""
    dump = LockDump(4)
    dump.wait(1, 0, 795, "main;pthread_join")
    dump.wait(2, 0, 500, "work;fetch", syscall=READ)
    dump.wait(2, 500, 800, "work;nap", syscall=NANOSLEEP)
    dump.wait(3, 0, 492, "work;pthread_mutex_lock", syscall=FUTEX)
    dump.wait(3, 492, 1000, "work;pthread_cond_wait", syscall=FUTEX)
    for tick in range(0, 1000, 50):
        dump.wait(4, tick, tick + 50, "heartbeat;tick", syscall=NANOSLEEP)
    dump.wait(5, 0, 1000, "serve;listen_for_ever", syscall=READ)
    dump.work(1, 800, 900, "main;finish")
    dump.wait(1, 900, 1000, "main;flush", syscall=READ)
    assert by_leaf(dump.write(tmp_path / "1.sprof")) == pytest.approx(
        {"fetch": 500, "nap": 300, "finish": 100, "flush": 100})


@pytest.mark.parametrize("syscall, cause", [(NANOSLEEP, "own_wait"), (FUTEX, "tick")])
def test_a_ticker_that_is_joined_yields_only_to_waits_that_end_by_themselves(syscall, cause, tmp_path):
    dump = LockDump(1)
    dump.wait(1, 0, 800, "main;own_wait", syscall=syscall)
    for tick in range(0, 800, 50):
        dump.wait(2, tick, tick + 50, "work;tick", syscall=NANOSLEEP)
    dump.thread_exit(at=800 * MS)
    assert by_leaf(dump.write(tmp_path / "1.sprof")) == pytest.approx({cause: 800})


@pytest.mark.parametrize("seed", range(8))
def test_the_shares_add_up_to_the_length_of_the_run(seed, tmp_path):
    dice, dump = random.Random(seed), LockDump(5)
    for thread in range(1, 7):
        at = dice.randint(0, 300)
        while at < 1500:
            end, choice = at + dice.randint(1, 90), dice.random()
            if choice < 0.15:
                dump.work(thread, at, end, f"work;step_{dice.randrange(4)}")
            elif choice < 0.25:
                dump.sample("work;store", event=1, weight=dice.randint(1, 200 * MS), bits=KERNEL, at=end * MS)
            elif choice < 0.6:
                dump.wait(thread, at, end, "work;wait", syscall=dice.choice([READ, FUTEX, NANOSLEEP]))
            at = end
    assert total(folded(*EVENT, dump.write(tmp_path / "1.sprof"))) == pytest.approx(dump.now, abs=1000)


@pytest.mark.parametrize("name", ["cpu", "wall", "rotated", "killed"])
def test_a_released_dump_has_it_too(name):
    folder = ROOT / "test/data/format-1" / name
    info = json.loads(selfprof("info", "--json", folder).stdout)
    assert total(folded(*EVENT, folder)) == pytest.approx(info["until_ns"] - info["from_ns"], abs=1000)


def test_it_needs_time_to_have_been_sampled(tmp_path):
    dump = Dump(events=[("page-faults", COUNT, 1, PERF)])
    dump.sample("main")
    done = selfprof("report", *EVENT, dump.write(tmp_path / "1.sprof"), check=False)
    assert done.returncode == 2 and "needs a recording of CPU time" in done.stderr


def test_the_gate_judges_the_length_of_the_run_and_not_its_cpu_time(tmp_path):
    usual = serial_then_parallel(tmp_path)
    wider = serial_then_parallel(tmp_path, threads=9, name="b")
    longer = serial_then_parallel(tmp_path, 1200, 2, "c")
    verdicts = [selfprof("diff", *event, "--fail-above", "10%", usual, after, check=False).returncode
                for event in (EVENT, ()) for after in (wider, longer)]
    assert verdicts == [0, 1, 1, 0]


def test_the_page_has_it_and_shows_parallelism_over_time(open_page, tmp_path):
    page = open_page(serial_then_parallel(tmp_path))
    assert any(re.fullmatch(r"Parallelism\s*mean 2\.20", name) for name in page.texts(".lane-name"))
    assert [page.tip("#lanes", across, 50)[:2] for across in (0.3, 0.8)] == [
        ["Parallelism", "1.0 threads running"], ["Parallelism", "4.0 threads running"]]
    page.pick("event", "elapsed")
    assert {row[2]: row[0].split()[-1] for row in page.table("functions") if row[0]} == {
        "prepare": "60.0%", "crunch": "40.0%"}
