"""Writes dumps by hand, for what a real run cannot give on demand: exact weights, odd names, many ranks,
limits and sheer size. Functions become real symbols of an ELF file written beside the dump.

    dump = Dump(pid=7)
    dump.sample("main;work", count=30)
    dump.write(folder / "run/7.sprof")

`python3 test/dumps.py FOLDER SAMPLES [DUMPS]` writes a large profile for benchmarks.
"""
import hashlib
import itertools
import os
import random
import struct
import sys
from pathlib import Path

(PROCESS, EVENT, MODULE, FRAME, THREAD, THREAD_SWITCH, THREAD_EXIT, SAMPLE, WAITING, LABELS, MARK, COUNTER,
 READING, NOTE) = range(1, 15)
HOLD = 130
OPEN, EXITED, EXECED, ROTATED, SNAPSHOT = range(5)
FIRST, FORKED, FLIGHT, ROTATES = 1, 2, 4, 8
COUNT, NANOSECONDS = range(2)
PERF, TIMER, WALL = range(3)
WHOLE, CUT, NO_RULE, BAD_MEMORY, NO_REGISTER, NOT_SEEN = range(6)
RUNNING, KERNEL, RUNNABLE, BLOCKED = (state << 3 for state in range(4))
TICK, RECOVERED = 1 << 5, 1 << 6
X86_64, AARCH64 = 62, 183
MS = 1_000_000
BOOT_NS = 1000 * 10**9  # the monotonic clock at the run's start; the times given to a Dump count from it
EPOCH_NS = 1_700_000_000 * 10**9
HEADER_SIZE = 256
CODE, FUNCTION_SIZE = 0x1000, 16

HOSTILE_NAMES = [b"</script><img src=x onerror=alert(1)>", b"say \"hi\" 'there' \\", b"semi;colon 7",
                 b"new\nline\r", b"\x1b[31mred\x1b]0;title\x07", b"=cmd|' /C calc'!A0", b"bad\xff\xfe\xc3(",
                 "c1\u009b2J \u202eflip \u2028".encode(), b"<!-- ]]> &amp; %s%n"]


def number(value):
    out = bytearray()
    while value > 127:
        out.append(value & 127 | 128)
        value >>= 7
    out.append(value)
    return bytes(out)


def field(value):
    if isinstance(value, int):
        return number(value)
    return number(len(os.fsencode(value))) + os.fsencode(value)


def record(kind, *fields):
    payload = b"".join(map(field, fields))
    return bytes([kind]) + number(len(payload)) + payload


def checksum(data):
    total = 2166136261
    for byte in data:
        total = (total ^ byte) * 16777619 & 0xffffffff
    return total


def chunk(records):
    padding = -len(records) % 16
    header = struct.pack("<4sIII", b"CHNK", 16 + len(records) + padding, len(records), checksum(records))
    return header + records + bytes(padding)


def elf_with(names, machine):
    """A shared object that has only a build id and a symbol for each name, and that build id."""
    strings = b"\0" + b"".join(name + b"\0" for name in names)
    build_id = hashlib.sha1(strings).digest()
    offsets = itertools.accumulate((len(name) + 1 for name in names), initial=1)
    symbols = bytes(24) + b"".join(
        struct.pack("<IBBHQQ", offset, 0x12, 0, 1, CODE + i * FUNCTION_SIZE, FUNCTION_SIZE)
        for i, (offset, _) in enumerate(zip(offsets, names)))
    note = struct.pack("<III4s", 4, 20, 3, b"GNU") + build_id
    titles = b"\0.text\0.note.gnu.build-id\0.symtab\0.strtab\0.shstrtab\0"
    sections = [(b".text", 1, 6, 0, 0, 0, b"\xc3" * (FUNCTION_SIZE * len(names))),
                (b".note.gnu.build-id", 7, 2, 0, 0, 0, note), (b".symtab", 2, 0, 4, 1, 24, symbols),
                (b".strtab", 3, 0, 0, 0, 0, strings), (b".shstrtab", 3, 0, 0, 0, 0, titles)]
    body, table = b"", bytes(64)
    for title, kind, flags, link, info, entry_size, data in sections:
        at = CODE + len(body)
        table += struct.pack("<IIQQQQIIQQ", titles.index(title + b"\0"), kind, flags, at if flags else 0, at,
                             len(data), link, info, 4, entry_size)
        body += data + bytes(-len(data) % 8)
    note_at, end = CODE + FUNCTION_SIZE * len(names), CODE + len(body)
    head = struct.pack("<16sHHIQQQ", b"\x7fELF\2\1\1", 3, machine, 1, 0, 64, end)
    head += struct.pack("<IHHHHHH", 0, 64, 56, 2, 64, 6, 5)
    head += struct.pack("<IIQQQQQQ", 1, 5, 0, 0, 0, end, end, 4096)
    head += struct.pack("<IIQQQQQQ", 4, 4, note_at, note_at, note_at, len(note), len(note), 4)
    return head.ljust(CODE, b"\0") + body + table, build_id


class Dump:
    """One process image's dump. It starts with the event task-clock at 1000 Hz, unless `events` is given,
    and with a main thread. Header fields may be passed by name, or set in `header` before `write`."""

    def __init__(self, pid=100, program="app", arguments=None, host="host", rank=None, start=0,
                 events=(("task-clock", NANOSECONDS, MS, PERF),), module="app", **header):
        self.header = {"version": 1, "run_id": 1, "pid": pid, "ppid": 1, "sequence": 0, "flags": FIRST,
                       "machine": X86_64, "state": EXITED, "exit_status": 0, "stop": 0, "image_start": start,
                       "realtime_shift": 0, "handler_ns": 0, "handler_calls": 0, "service_ns": 0, "lost": 0,
                       "last": None, "cpu_ns": None, "preemptions": 0, "page_faults": 0, **header}
        self.start = self.now = self.chunk_time = start
        self.events, self.module, self.cpu_ns = events, module, 0
        self.functions, self.frames, self.label_sets = {}, {}, {}
        self.chunks, self.records, self.current = [], bytearray(), 0
        words = b"".join(os.fsencode(word) + b"\0" for word in arguments or [program])
        self.add(PROCESS, program, b"/usr/bin/" + os.fsencode(program), words, host, "/",
                 0 if rank is None else rank + 1, 1000, "6.1.0", "0.1.0")
        for index, event in enumerate(events):
            self.add(EVENT, index, *event)
        self.thread(1, program, tid=pid)

    def add(self, kind, *fields):
        self.records += record(kind, *fields)
        if len(self.records) > 4000:
            self.end_chunk()

    def end_chunk(self):
        self.chunks.append(chunk(bytes(self.records)))
        self.records = bytearray(record(THREAD_SWITCH, self.current) if self.current else b"")
        self.chunk_time = self.start

    def time(self, at):
        """The time field for `at`, or for the latest time so far."""
        at = self.now if at is None else at
        change, self.chunk_time, self.now = at - self.chunk_time, at, max(self.now, at)
        return change * 2 if change >= 0 else -change * 2 - 1

    def thread(self, thread_id, name, tid=None, at=None):
        """Defines a thread, and makes it the one that later records belong to."""
        self.current = thread_id
        self.add(THREAD, thread_id, tid or self.header["pid"] + thread_id, self.time(at), 0, name)

    def switch(self, thread_id):
        self.current = thread_id
        self.add(THREAD_SWITCH, thread_id)

    def thread_exit(self, cpu_ns=0, at=None):
        self.add(THREAD_EXIT, self.time(at), cpu_ns)

    def frame(self, stack):
        """The id of a stack's innermost frame. A stack is "root;...;leaf", or a list of names."""
        caller = 0
        for name in filter(None, stack.split(";") if isinstance(stack, str) else stack):
            function = self.functions.setdefault(os.fsencode(name), len(self.functions))
            if (caller, function) not in self.frames:
                new = self.frames[caller, function] = len(self.frames) + 1
                self.add(FRAME, new, new - caller, 1, CODE + function * FUNCTION_SIZE + 4)
            caller = self.frames[caller, function]
        return caller

    def labels(self, labels):
        pairs = b"".join(os.fsencode(word) + b"\0" for pair in (labels or {}).items() for word in pair)
        if pairs and pairs not in self.label_sets:
            self.label_sets[pairs] = len(self.label_sets) + 1
            self.add(LABELS, self.label_sets[pairs], pairs)
        return self.label_sets.get(pairs, 0)

    def sample(self, stack, count=1, weight=None, event=0, bits=0, labels=None, syscall=None, at=None,
               kind=SAMPLE, subject=()):
        """Adds samples, each of which moves time on by its weight unless `at` is given. In format 2,
        `subject` is the fields from the object on."""
        _, unit, period, source, *_ = self.events[event]
        weight = period if weight is None else weight
        frame, label_set = stack if isinstance(stack, int) else self.frame(stack), self.labels(labels)
        for _ in range(count):
            when = self.now + (weight if unit == NANOSECONDS else 1000) if at is None else at
            self.add(kind, self.time(when), event, bits, frame, weight, label_set,
                     0 if syscall is None else syscall + 1, *subject)
            self.cpu_ns += weight if unit == NANOSECONDS and source != WALL and kind != HOLD else 0

    def mark(self, name, at=None):
        self.add(MARK, self.time(at), name)

    def counter(self, index, name, unit=COUNT, flags=0, interval=0):
        self.add(COUNTER, index, name, unit, flags, interval)
        self.reading(index, 0, self.start, 0, 0)

    def reading(self, index, count, at=None, enabled=MS, running=MS):
        self.add(READING, self.time(at), index, count, enabled, running)

    def write(self, path):
        path = Path(path)
        path.parent.mkdir(parents=True, exist_ok=True)
        code, build_id = elf_with(list(self.functions), self.header["machine"])
        binary = path.parent.resolve() / build_id.hex()[:12] / os.fsdecode(self.module)
        binary.parent.mkdir(exist_ok=True)
        binary.write_bytes(code)
        module = record(MODULE, 1, 0x55550000, 0x55550000, 0x55550000 + len(code), binary, build_id)
        body = b"".join([chunk(module), *self.chunks, chunk(bytes(self.records))])
        h = self.header
        fixed = struct.pack("<8sII6Q5I", b"SELFPROF", h["version"], HEADER_SIZE, h["run_id"], BOOT_NS,
                            BOOT_NS + h["image_start"], BOOT_NS + self.start,
                            EPOCH_NS + self.start + h["realtime_shift"], 0, h["pid"], h["ppid"],
                            h["sequence"], h["flags"], h["machine"])
        rest = struct.pack("<IIIiI3Q7Q", checksum(fixed), 0, h["state"], h["exit_status"], h["stop"], 0, 0, 0,
                           HEADER_SIZE + len(body), BOOT_NS + (self.now if h["last"] is None else h["last"]),
                           self.cpu_ns if h["cpu_ns"] is None else h["cpu_ns"], h["handler_ns"],
                           h["handler_calls"], h["service_ns"], h["lost"])
        counts = struct.pack("<II", h["preemptions"], h["page_faults"])
        path.write_bytes((fixed + rest).ljust(HEADER_SIZE - len(counts), b"\0") + counts + body)
        return path


def hostile_dump(path):
    """A dump with every hostile name in every place that takes one."""
    names = HOSTILE_NAMES
    dump = Dump(program=names[0], arguments=names, host=names[4], module=b"=\x1b[1m\"<b>;\n\xff.so",
                events=[(b"=clock\x1b[1m<b>\n\xff", NANOSECONDS, MS, PERF)])
    for index, name in enumerate(names):
        dump.thread(index + 1, name)
        dump.sample(["main", name, names[index - 1]], count=10, labels={name: name})
        dump.mark(name)
        dump.add(NOTE, name)
        dump.counter(index, name, interval=10 * MS)
        dump.reading(index, 5)
    return dump.write(path)


def grow_call_tree(dump, rng, stacks, functions=5000):
    """About `stacks` distinct stacks, some 30 frames deep. Returns the highest frame's id."""
    dump.functions = {b"function_%d" % i: i for i in range(functions)}
    levels, frames = [[0]], 0
    for depth in range(40):
        levels.append([])
        for _ in range(max(1, min(int(1.5**depth), stacks // 15))):
            frames += 1
            function = int(functions * rng.random()**3)
            dump.add(FRAME, frames, frames - rng.choice(levels[-2]), 1, CODE + function * FUNCTION_SIZE + 4)
            levels[-1].append(frames)
    return frames


def large_dump(path, samples, stacks=100_000, functions=5000, seed=1, **options):
    """Past 250,000 samples the same chunks are repeated, which is what makes this quick."""
    rng, dump = random.Random(seed), Dump(**options)
    frames = grow_call_tree(dump, rng, stacks, functions)
    rounds = -(-samples // 250_000)
    each = samples // rounds
    for thread in range(1, 3):
        dump.thread(thread, f"worker-{thread}")
    dump.end_chunk()
    bodies = []
    for done in range(0, each, 300):
        times = [(done + 1) * MS] + [MS] * (min(300, each - done) - 1)
        bodies.append(b"".join(record(SAMPLE, 2 * t, 0, 0, rng.randint(1, frames), MS) for t in times))
    # The checksum depends on the thread, so only a few different ones take turns.
    variants = [[chunk(record(THREAD_SWITCH, thread + 1) + body) for body in bodies]
                for thread in range(min(rounds, 2))]
    for turn in range(rounds):
        dump.chunks += variants[turn % len(variants)]
    dump.now, dump.cpu_ns = each * MS, each * rounds * MS
    return dump.write(path)


if __name__ == "__main__":
    total, ranks = int(sys.argv[2]), int(sys.argv[3]) if len(sys.argv) > 3 else 1
    for each_rank in range(ranks):
        large_dump(f"{sys.argv[1]}/{each_rank}.sprof", total // ranks, stacks=max(100, 100_000 // ranks),
                   pid=100 + each_rank, rank=each_rank if ranks > 1 else None, seed=each_rank % 10)
