"""The event lock-holder and the table of locks, on dumps whose right answers are exact."""
import gzip
import json
import random
import re

import pytest

import scenes
from dumps import BLOCKED, HOSTILE_NAMES, MS, NOT_SEEN
from harness import folded, milliseconds, milliseconds_by_leaf, selfprof, total
from pythons import SYSTEM, record_script
from scenes import FUTEX, TAKE, LockDump, held_lock

EVENT = ("--event", "lock-holder")
FLOCK = 73


def by_leaf(*arguments):
    return milliseconds_by_leaf(folded(*EVENT, *arguments), "blocked")


@pytest.mark.parametrize("options, expected", [
    ([], {"fetch": 1200, "parse": 400}), (["--time", "0.5..0.7"], {"fetch": 200, "parse": 200}),
    (["--focus", "parse"], {"parse": 400}), (["--ignore", "parse"], {"fetch": 1200}),
    (["--thread", "worker-2"], {"fetch": 1200, "parse": 400}), (["--thread", "worker-5"], {}),
    (["--label", "job=import"], {"parse": 400}), (["--label", "lock=0x7000"], {"fetch": 1200, "parse": 400}),
    (["--hide", "fetch|parse"], {"update": 1600})])
def test_each_waiter_counts_toward_the_holders_stack(options, expected, tmp_path):
    assert by_leaf(*options, held_lock(tmp_path)) == pytest.approx(expected, abs=0.01)


def test_the_table_has_the_waits_that_pass_the_filter(tmp_path):
    run = held_lock(tmp_path)
    table = selfprof("report", "--waits", "--thread", "worker-3", "--time", "0.4..", run).stdout
    assert re.search(r"400 ms +0x7000 +1 thread waited\n"
                     r"400 ms +100.0% +wanted in +pthread_mutex_lock < update", table)
    assert re.search(r"200 ms +50.0% +held in +fetch < update < work, blocked in read", table)
    assert re.search(r"200 ms +50.0% +held in +parse < update < work, running", table)


@pytest.mark.parametrize("stack, syscall, counts", [
    ("work;pthread_cond_wait;__futex_abstimed_wait_common", FUTEX, False),
    ("work;pthread_join", FUTEX, False),
    ("work;pthread_barrier_wait", FUTEX, False), ("work;my_lock;pthread_cond_wait", FUTEX, False),
    ("work;std::sync::condvar::Condvar::wait;futex_wait;syscall", FUTEX, False),
    ("runtime.stopm;runtime.notesleep;runtime.futexsleep;runtime.futex", FUTEX, False),
    ("work;malloc;__lll_lock_wait_private", FUTEX, True),
    ("work;sem_wait;__futex_abstimed_wait", FUTEX, True),
    ("work;std::sys::sync::mutex::futex::Mutex::lock_contended;futex_wait;syscall", FUTEX, True),
    ("runtime.lock2;runtime.futexsleep;runtime.futex", FUTEX, True), ("work;flock", FLOCK, True)])
@pytest.mark.parametrize("size", [0, 40], ids=["unlike-a-mutex", "like-one"])
def test_with_no_holder_the_names_say_whether_it_is_a_lock(stack, syscall, counts, size, tmp_path):
    dump = LockDump(1)
    dump.work(2, 300, 400, "work;carry_on")
    dump.wait(2, 0, 300, stack, lock=0x7000, syscall=syscall, size=size)
    assert by_leaf(dump.write(tmp_path / "1.sprof")) == ({"[holder not known]": 300} if counts else {})


def test_a_holder_that_is_no_thread_of_the_run_is_not_believed(tmp_path):
    dump = LockDump(2)
    dump.wait(2, 0, 300, lock=0x7000)
    dump.look(0, 0x7000, 900, "work;fetch")
    assert by_leaf(dump.write(tmp_path / "1.sprof")) == {"[holder not known]": 300}


def test_a_holder_that_keeps_a_lock_is_not_given_another_threads_samples(tmp_path):
    dump = LockDump(3)
    dump.wait(2, 0, 500, lock=0x7000)
    dump.look(0, 0x7000, 3)
    dump.work(3, 0, 100, "work;first", holding=0x7000)
    dump.look(100, 0x7000, 4)
    dump.work(4, 100, 500, "work;before_or_after")
    assert by_leaf(dump.write(tmp_path / "1.sprof")) == {"first": 100, "[holder not known]": 400}


@pytest.mark.parametrize("other", [3, 4], ids=["same thread", "another"])
def test_holds_that_make_nobody_wait_get_no_blame(other, tmp_path):
    dump = LockDump(3)
    for start in range(0, 500, 50):
        dump.wait(2, start + 5, start + 15, lock=0x7000)
        dump.look(start, 0x7000, 3, delay=10)
        dump.work(3, start + 9, start + 11, "work;rare", holding=0x7000)
        for brief in 3, 6, 13, 20, 30:
            dump.work(other, start + brief, start + brief + 1, "work;frequent", holding=0x7000)
    assert by_leaf(dump.write(tmp_path / "1.sprof")) == {"rare": 100}


def test_workers_left_parked_on_a_semaphore_lose_no_time_to_it(tmp_path):
    dump = LockDump(2)
    for thread in 2, 3:
        dump.wait(thread, 0, 300, "work;sem_wait;__futex_abstimed_wait", lock=0x7000, size=0)
    dump.thread_exit(at=300 * MS)
    assert by_leaf(dump.write(tmp_path / "1.sprof")) == {"[holder not known]": 300}


def test_a_holder_in_another_process_keeps_a_wait_that_overlaps_its_next_samples(tmp_path):
    waiter, holder = LockDump(1), LockDump(0, pid=200)
    waiter.wait(2, 0, 500, lock=0x7000)
    waiter.look(0, 0x7000, 100)
    holder.wait(1, 0, 402, "main;fetch", syscall=scenes.READ)
    holder.work(1, 400, 500, "main;parse")
    waiter.write(tmp_path / "run/100.sprof")
    assert by_leaf(holder.write(tmp_path / "run/200.sprof").parent) == {"fetch": 402, "parse": 98}


def test_an_old_dumps_lock_waits_have_no_holder(tmp_path):
    dump = LockDump(1)
    dump.header["version"] = 1
    dump.wait(2, 0, 300)
    report = selfprof("report", *EVENT, dump.write(tmp_path / "1.sprof")).stdout
    assert "the holder is not known for 100.0%" in report


def test_without_waits_the_error_says_to_use_wall(tmp_path):
    done = selfprof("report", *EVENT, scenes.phases(tmp_path), check=False)
    assert done.returncode == 2 and "--wall" in done.stderr


def cycle(folder, end, resolved=0):
    dump = LockDump(2)
    for thread, other, wanted, owned in (2, 3, 0x7000, 0x8000), (3, 2, 0x8000, 0x7000):
        dump.wait(thread, 0, end, lock=wanted)
        dump.look(0, wanted, other, TAKE, FUTEX, awaited=owned)
        dump.work(thread, end, end + resolved, "work;carry_on")
    return selfprof("report", "--waits", dump.write(folder / f"{end}.{resolved}/1.sprof")).stdout


def test_only_a_cycle_that_lasts_to_the_end_is_a_deadlock(tmp_path):
    assert "Deadlock of 2 threads, for the last 500 ms" in cycle(tmp_path, 500)
    assert "Deadlock" not in cycle(tmp_path, 15)
    timed_out = cycle(tmp_path, 500, resolved=100)
    assert "Deadlock" not in timed_out and "waiting for 0x7000: a cycle" in timed_out


@pytest.mark.parametrize("seed", range(8))
def test_all_the_waiting_is_accounted_for_once(seed, tmp_path):
    dice, dump, waited = random.Random(seed), LockDump(6), 0
    for thread in range(2, 8):
        at = 0
        while at < 2000:
            end, lock = at + dice.randint(1, 120), dice.choice([0x7000, 0x8000, 0x9000])
            if dice.random() < 0.6:
                dump.wait(thread, at, end, lock=lock)
                dump.look(at, lock, dice.randint(1, 9), dice.choice([None, "work;fetch", TAKE]),
                          awaited=dice.choice([0, 0x7000, 0x8000]))
                waited += end - at
            else:
                dump.work(thread, at, end, "work;parse", holding=dice.choice([None, lock]))
            at = end
    path = dump.write(tmp_path / "1.sprof")
    assert total(folded(*EVENT, path)) == waited * MS
    parts = [milliseconds(folded(*EVENT, "--time", part, path)) for part in ("..0.73", "0.73..")]
    assert sum(parts) == pytest.approx(waited)
    assert f"Threads waited {waited / 1000:.3g}" in selfprof("report", "--waits", path).stdout


def gate(before, after):
    return selfprof("diff", *EVENT, "--fail-above", "20%", before, after, check=False)


def test_the_gate_fails_on_more_contention_and_passes_on_less_or_none(tmp_path):
    usual, worse = held_lock(tmp_path), held_lock(tmp_path, 2000, "worse")
    free = LockDump(1)
    free.work(2, 0, 900, "work;update")
    free = free.write(tmp_path / "free/1.sprof")
    assert gate(usual, worse).returncode == 1 and "fetch" in gate(usual, worse).stdout
    assert gate(free, usual).returncode == 1
    for before, after in (usual, usual), (worse, usual), (usual, free), (free, free):
        assert gate(before, after).returncode == 0


@pytest.mark.parametrize("event", ["elapsed", "lock-holder"])
@pytest.mark.parametrize("name", ["pprof", "callgrind", "svg", "firefox", "speedscope", "json"])
def test_a_derived_event_is_in_an_export_only_when_named(event, name, tmp_path):
    folder = held_lock(tmp_path)

    def exported(*options):
        selfprof("export", "-f", name, "-o", tmp_path / "out", *options, folder)
        data = (tmp_path / "out").read_bytes()
        return (gzip.decompress(data) if name == "pprof" else data).replace(bytes(tmp_path), b"")

    named = exported("--event", event)
    assert b"parse" in named and named != exported()
    assert not re.search(rb"elapsed|lock.holder|lock=|holder not known", exported())
    if event == "lock-holder" and name != "json":
        assert b"unrelated" not in named


def test_recording_with_the_page_leaves_derived_events_out_of_the_other_exports(tmp_path):
    selfprof("record", "--wall", "--no-report", "--format", "json", "-o", tmp_path, "sleep", "0.05")
    assert [event["name"] for event in json.loads((tmp_path / "profile.json").read_text())["events"]] == [
        "wall", "task-clock"]
    assert '"elapsed"' in (tmp_path / "profile.html").read_text()


def test_hostile_names_stay_text_in_the_table_and_the_deadlock(tmp_path):
    dump = LockDump(0)
    dump.thread(2, HOSTILE_NAMES[4])
    dump.wait(2, 0, 500, HOSTILE_NAMES, lock=0x7000)
    dump.look(0, 0x7000, 2, HOSTILE_NAMES, FUTEX, awaited=0x7000)
    report = selfprof("report", "--waits", dump.write(tmp_path / "1.sprof")).stdout
    assert "Deadlock of 1 thread" in report and report.replace("\n", "").isprintable()


def test_on_the_page_a_wait_leads_to_its_holder_in_one_click(open_page, tmp_path):
    page = open_page(held_lock(tmp_path))
    page.visit("#thread=worker-3.103")
    page.table("waits")
    assert page.texts("#waits button.holder") == ["0x7000: fetch < update < work"]
    page.find("#waits button.holder").click()
    assert "lock-holder" in page.fragment() and page.in_sight("#flame")
    assert page.text("#selected").startswith("1.60 s")
    assert {row[2]: row[0].split()[-1] for row in page.table("functions") if row[0]} == {
        "fetch": "75.0%", "parse": "25.0%"}


def test_on_the_page_a_wait_for_the_gil_leads_to_its_holder(open_page, tmp_path):
    record_script(SYSTEM, tmp_path / "run", "gil.py", events="wall")
    page = open_page(tmp_path / "run")
    page.table("waits")
    assert any(re.match(r"GIL: .*hog", text) for text in page.texts("#waits button.holder"))


def test_waits_that_were_not_seen_are_not_taken_for_freedom_from_contention(tmp_path):
    dump = LockDump(1)
    dump.work(2, 0, 300, "work;update")
    dump.sample(0, weight=600 * MS, bits=BLOCKED | NOT_SEEN, at=900 * MS)
    blind = dump.write(tmp_path / "blind/1.sprof")
    assert "cannot tell: 600 ms of waits were not seen" in selfprof("report", *EVENT, blind).stdout
    done = gate(held_lock(tmp_path), blind)
    assert done.returncode == 2 and "may be for locks" in done.stderr
