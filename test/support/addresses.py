"""Dumps with a sample at chosen addresses of real binaries, and a reader of seals that follows
docs/symbols.md. Together they show what the command makes of any address."""
import os
import platform
import re
import struct
import time
import zlib
from collections import namedtuple
from pathlib import Path

import dumps
from harness import need, run, selfprof

ADDRESS, BOUNDS, NAME, SOURCE = range(4)
SEAL_PLACE = 184  # of seal_offset and seal_size in a dump's header
END_OFFSET = 128
BIAS = 0x7f0000000000

Frame = namedtuple("Frame", "function linkage file line decl_file decl_line")
Entry = namedtuple("Entry", "module quality start end frames")


def build_id(binary):
    found = re.search(r"Build ID: (\w+)", run(["readelf", "-n", binary], check=False).stdout)
    return found[1] if found else ""


def functions(binary, *flags):
    """{symbol: (address, size)} of the code in a binary."""
    rows = (line.split() for line in run(["nm", "-S", "--defined-only", *flags, binary]).stdout.splitlines())
    return {row[3]: (int(row[0], 16), int(row[1], 16)) for row in rows if len(row) == 4 and row[2] in "tTwW"}


def instructions(binary, *flags, objdump="objdump"):
    """[(address, the label that objdump puts it under, text)]"""
    label, found = None, []
    for line in run([need(objdump), "-d", "--no-show-raw-insn", *flags, binary]).stdout.splitlines():
        if heading := re.fullmatch(r"[0-9a-f]+ <(.*)>:", line):
            label = heading[1]
        elif row := re.match(r" *([0-9a-f]+):\t(.*)", line):
            found.append((int(row[1], 16), label, row[2]))
    return found


def dump_at(path, binary, stacks, recorded_path=None, **options):
    """A dump, made just now on this host, with one sample for each of `stacks`: an offset in `binary`, or a
    list of them from the root. With no binary they are addresses outside any file."""
    dump = dumps.Dump(**{"host": platform.node(), "realtime_shift": time.time_ns() - dumps.EPOCH_NS,
                         **options})
    if binary:
        status = os.stat(binary)
        dump.add(dumps.MODULE, 2, BIAS, BIAS, BIAS + (1 << 32), recorded_path or binary,
                 bytes.fromhex(build_id(binary)), status.st_size, status.st_mtime_ns)
    frame = 0
    for stack in stacks:
        for depth, offset in enumerate([stack] if isinstance(stack, int) else stack):
            frame += 1
            dump.add(dumps.FRAME, frame, 1 if depth else frame, 2 if binary else 0, offset)
        dump.sample(frame)
    return dump.write(path)


def seal_place(path):
    return struct.unpack_from("<QQ", Path(path).read_bytes(), SEAL_PLACE)


def read_seal(path):
    """{offset: Entry} of a dump whose samples are all in one module."""
    offset, size = seal_place(path)
    seal = Path(path).read_bytes()[offset:offset + size]
    magic, checksum, version, entry_count, frame_count, string_bytes, _ = struct.unpack_from("<8s6I", seal)
    assert (magic, checksum, version) == (b"SPROFSYM", zlib.crc32(seal[12:]), 1)
    body = zlib.decompress(seal[32:])
    frames_at, strings_at = 24 * entry_count, 24 * (entry_count + frame_count)
    assert len(body) == strings_at + string_bytes
    text = [None, *map(os.fsdecode, body[strings_at:].split(b"\0"))]
    frames = (Frame(text[function], text[linkage], text[file], line, text[decl_file], decl_line)
              for function, linkage, file, line, decl_file, decl_line
              in struct.iter_unpack("<6I", body[frames_at:strings_at]))
    return {at: Entry(text[module], quality, at - before, at + after, [next(frames) for _ in range(count)])
            for at, before, after, module, quality, count in struct.iter_unpack("<Q3I2H", body[:frames_at])}


def resolve(folder, binary, offsets, *flags, env=None, **options):
    """({offset: Entry} for those that could be named, the warnings)"""
    path = dump_at(Path(folder) / "resolved/1.sprof", binary, offsets, **options)
    warnings = selfprof("seal", *flags, path, env=env).stderr
    return read_seal(path), warnings


def stack_of(entry):
    return ";".join(frame.function for frame in reversed(entry.frames))
