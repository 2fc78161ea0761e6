"""Small profiles with exact weights, for the tests of the page and of the exports that viewers open."""
from dumps import BLOCKED, COUNT, KERNEL, MS, NANOSECONDS, PERF, RUNNABLE, WALL, Dump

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
