"""Small profiles with exact weights, for the tests of the page and of the exports that viewers open."""
import random
import sys
from pathlib import Path

from dumps import BLOCKED, COUNT, HOLD, KERNEL, MS, NANOSECONDS, PERF, RUNNABLE, WALL, Dump, grow_call_tree

READ, NANOSLEEP, FUTEX = 0, 35, 202  # on x86-64, which is the machine that a Dump names
WALL_EVENTS = [("wall", NANOSECONDS, 10 * MS, WALL, 1), ("task-clock", NANOSECONDS, MS, PERF)]


def phases(folder):
    """One second: 400 ms of parsing, then 600 ms of drawing, with marks, labels, a counter, a second event
    and a recursive function."""
    dump = Dump(events=[("task-clock", NANOSECONDS, MS, PERF), ("page-faults", COUNT, 10, PERF)])
    dump.counter(0, "cache-misses", interval=500 * MS)
    dump.mark("parsing")
    dump.sample("main;parse;copy", count=100, labels={"request": "browse"})
    dump.sample("main;parse;nest;nest;nest", count=300, labels={"request": "browse"})
    dump.sample("main;parse;allocate", count=7, event=1, at=400 * MS)
    dump.mark("drawing")
    dump.reading(0, 1000, at=400 * MS)
    dump.thread(2, "painter")
    dump.sample("main;draw;copy", count=450, labels={"request": "checkout"})
    dump.sample("main;draw", count=150)
    dump.reading(0, 30)
    return dump.write(folder / "phases/100.sprof").parent


def waits(folder, idle=40):
    """One second of wall time: a main thread that runs, sleeps and reads, a worker that runs and waits for
    a lock, and a pool that does nothing."""
    dump = Dump(events=WALL_EVENTS)
    for thread in range(2, 3 + idle):
        dump.thread(thread, "worker" if thread == 2 else "pool", at=0)
    dump.switch(1)
    dump.sample("main;compute", event=1, count=150)
    dump.sample("main;compute", event=1, weight=50 * MS, bits=KERNEL)
    dump.sample("main;nap", weight=300 * MS, bits=BLOCKED, syscall=NANOSLEEP)
    dump.sample("main;fetch", weight=500 * MS, bits=BLOCKED, syscall=READ)
    dump.switch(2)
    dump.sample("work;take", weight=700 * MS, bits=BLOCKED, syscall=FUTEX, at=700 * MS)
    dump.sample("work", weight=100 * MS, bits=RUNNABLE, at=800 * MS)
    for tick in range(801, 1001):
        dump.sample("work;compute", event=1, at=tick * MS)
    for thread in range(3, 3 + idle):
        dump.switch(thread)
        dump.sample("serve;park", weight=1000 * MS, bits=BLOCKED, syscall=FUTEX, at=1000 * MS)
    return dump.write(folder / "waits/100.sprof").parent


MUTEX_SIZE = 40
TAKE = "work;update;pthread_mutex_lock"


class LockDump(Dump):
    """Wall time with locks, in milliseconds. Thread n has the tid 100 + n, and the main one is left alone."""

    def __init__(self, threads, **options):
        super().__init__(version=2, events=WALL_EVENTS, **options)
        for thread in range(2, 2 + threads):
            self.thread(thread, f"worker-{thread}", at=0)

    def wait(self, thread, start, end, stack=TAKE, lock=None, syscall=FUTEX, size=MUTEX_SIZE):
        self.switch(thread)
        self.sample(stack, weight=(end - start) * MS, bits=BLOCKED, syscall=syscall, at=end * MS,
                    subject=(lock, 0, size) if lock else ())

    def look(self, at, lock, holder, stack=None, syscall=READ, awaited=0, delay=0):
        """From then on the holder is blocked in the stack, or with none, running."""
        self.sample(stack or 0, weight=delay * MS, bits=BLOCKED if stack else 0, at=at * MS, kind=HOLD,
                    syscall=syscall if stack else None, subject=(lock, 100 + holder, 0, awaited))

    def work(self, thread, start, end, stack, holding=None, labels=None):
        self.switch(thread)
        for tick in range(start + 1, end + 1):
            self.sample(stack, event=1, at=tick * MS, labels=labels)
            if holding:
                self.sample(stack, event=1, at=tick * MS, labels=labels, kind=HOLD, subject=(holding,))


def held_lock(folder, reading=600, name="held"):
    """Two threads wait while a third holds a lock, to read and then to parse for 200 ms. It goes on to work
    without the lock, as a fourth does all along."""
    dump, end = LockDump(4), reading + 200
    dump.wait(2, 0, reading, "work;update;fetch", syscall=READ)
    dump.look(0, 0x7000, 2, "work;update;fetch")
    dump.look(reading, 0x7000, 2)
    dump.work(2, reading, end, "work;update;parse", holding=0x7000, labels={"job": "import"})
    dump.work(2, end, end + 200, "work;afterwards")
    dump.wait(3, 0, end, lock=0x7000)
    dump.wait(4, 0, end, lock=0x7000)
    dump.work(5, 0, end + 200, "work;unrelated")
    return dump.write(folder / name / "100.sprof").parent


def busy_locks(folder, samples):
    """Four threads in turns of 10 ms: one holds one of 16 locks, two wait for it, and one works without."""
    dump, rng = LockDump(4), random.Random(1)
    frames = grow_call_tree(dump, rng, 100_000)
    for turn in range(samples // 22):
        holder, free, *waiters = rng.sample(range(2, 6), 4)
        start, end, lock = 10 * turn, 10 * turn + 10, 0x7000 + 64 * rng.randrange(16)
        dump.look(start, lock, holder)
        for waiter in waiters:
            dump.wait(waiter, start, end, rng.randint(1, frames), lock)
        for thread, holding in (holder, lock), (free, None):
            for tick in range(start, end):
                dump.work(thread, tick, tick + 1, rng.randint(1, frames), holding)
    return dump.write(folder / "100.sprof").parent


if __name__ == "__main__":
    busy_locks(Path(sys.argv[1]), int(sys.argv[2]))
