"""Finding and reading dumps: good ones, live ones, many of them, and bad ones."""
import fcntl
import json
import os
import random
import resource
import shutil
import struct

import pytest

import dumps
from dumps import MS, Dump
from harness import folded, selfprof, total


def simple(path, stack="main;work", count=10, **options):
    dump = Dump(**options)
    dump.sample(stack, count)
    return dump.write(path)


def varied(path):
    dump = Dump()
    for i in range(3000):
        dump.sample(f"main;f{i % 7};g{i // 100}", labels={"n": str(i % 3)})
    return dump.write(path)


def info(*inputs):
    return json.loads(selfprof("info", "--json", *inputs).stdout)


def refusal(*inputs, **options):
    done = selfprof("report", *inputs, check=False, **options)
    assert (done.returncode, done.stdout) == (2, "") and done.stderr.startswith("selfprof: ")
    return done.stderr


def memory_cap(size):
    return {"preexec_fn": lambda: resource.setrlimit(resource.RLIMIT_AS, (size, size))}


def test_a_folder_is_read_in_depth_without_its_snapshots(tmp_path):
    simple(tmp_path / "a.sprof", "main;first", pid=1)
    simple(tmp_path / "uid-7/b.sprof", "main;second", pid=2)
    simple(tmp_path / "snapshot-1/c.sprof", "main;third", pid=3)
    (tmp_path / "loop").symlink_to(tmp_path)
    assert dict(folded(tmp_path)) == {"main;first": 10 * MS, "main;second": 10 * MS}
    assert dict(folded(tmp_path / "snapshot-1")) == {"main;third": 10 * MS}


def test_copies_of_a_dump_count_once_and_the_fullest_wins(tmp_path):
    simple(tmp_path / "early/a.sprof", count=4, state=dumps.SNAPSHOT)
    whole = simple(tmp_path / "run/a.sprof", count=10)
    assert total(folded(tmp_path / "early", tmp_path / "run", whole)) == 10 * MS
    simple(tmp_path / "elsewhere/a.sprof", count=10, host="other")
    assert total(folded(tmp_path)) == 20 * MS


def test_with_no_operand_the_newest_run_is_read(tmp_path):
    assert "no run in this folder" in refusal(cwd=tmp_path)
    simple(tmp_path / "selfprof-app-2/a.sprof", "main;newer", start=5 * MS)
    simple(tmp_path / "selfprof-app-3/a.sprof", "main;older")
    assert selfprof("export", "-f", "folded", cwd=tmp_path).stdout == "main;newer 10\n"
    assert selfprof("export", "-f", "folded", cwd=tmp_path / "selfprof-app-3").stdout == "main;older 10\n"


def test_rotated_dumps_are_one_image_with_one_set_of_threads(tmp_path):
    simple(tmp_path / "a.10.sprof", "other;late", start=10 * MS, image_start=0, sequence=10)
    simple(tmp_path / "a.9.sprof", "main;early", sequence=9, state=dumps.ROTATED)
    summary = info(tmp_path)
    assert [(p["ended"], p["cpu_ns"]) for p in summary["processes"]] == [("exited", 20 * MS)]
    assert [t["samples"] for t in summary["threads"]] == [20] and not summary["notes"]
    assert dict(folded(tmp_path)) == {"main;early": 10 * MS, "other;late": 10 * MS}
    simple(tmp_path / "a.7.sprof", sequence=7, state=dumps.ROTATED)
    assert "has a gap" in info(tmp_path)["notes"][0]


def test_an_open_dump_is_running_while_locked_and_abrupt_after(tmp_path):
    path = simple(tmp_path / "a.sprof", state=dumps.OPEN, last=0)
    with open(path) as writer:
        fcntl.flock(writer, fcntl.LOCK_EX)
        assert info(path)["processes"][0]["ended"] == "running"
    assert info(path)["threads"][0]["ended"] == "abrupt"
    assert "ended abruptly" in selfprof("report", path).stdout
    assert total(folded(path)) == 10 * MS


def test_a_snapshot_ends_at_its_last_time(tmp_path):
    assert total(folded(simple(tmp_path / "a.sprof", state=dumps.SNAPSHOT, last=6 * MS))) == 6 * MS


@pytest.mark.parametrize("state, warns", [(dumps.OPEN, False), (dumps.EXITED, True)])
def test_a_sample_without_its_frame_is_skipped(tmp_path, state, warns):
    dump = Dump(state=state)
    dump.sample("main", 3)
    dump.sample(99)
    path = dump.write(tmp_path / "a.sprof")
    assert dict(folded(path)) == {"main": 3 * MS}
    assert ("lacks the stacks" in selfprof("info", path).stderr) == warns


def test_late_definitions_and_unknown_records_and_fields_are_accepted(tmp_path):
    dump = Dump()
    dump.add(200, "from the future")
    dump.add(dumps.SAMPLE, dump.time(MS), 0, 0, 2, MS, 0, 0, 12345, "more")
    dump.end_chunk()
    dump.chunks.append(bytes(64))
    dump.frame("main;work")
    assert dict(folded(dump.write(tmp_path / "a.sprof"))) == {"main;work": MS}


def test_hosts_are_aligned_by_the_real_time_clock(tmp_path):
    simple(tmp_path / "a.sprof", "main;first", host="a")
    simple(tmp_path / "b.sprof", "main;second", host="b", realtime_shift=5000 * MS)
    assert dict(folded(tmp_path, "--time", "4s..")) == {"main;second": 10 * MS}


def test_a_dump_cut_short_gives_what_is_whole_with_a_warning(tmp_path):
    path = varied(tmp_path / "a.sprof")
    data, whole, counts = path.read_bytes(), dict(folded(path)), []
    for size in (2000, 2100, len(data) // 2, len(data) - 40):
        path.write_bytes(data[:size])
        assert "is cut short" in selfprof("report", path).stderr
        stacks = folded(path)
        assert all(weight <= whole[stack] for stack, weight in stacks)
        counts.append(total(stacks) // MS)
    assert 0 < counts[0] < counts[1] < counts[2] < counts[3] and 2990 < counts[3] < 3000


def test_a_damaged_dump_is_refused_and_can_be_salvaged(tmp_path):
    path = varied(tmp_path / "a.sprof")
    data = bytearray(path.read_bytes())
    data[-100] ^= 1
    path.write_bytes(data)
    assert "is damaged in 1 place" in refusal(path)
    assert 2500 * MS < total(folded(path, "--salvage")) < 3000 * MS


@pytest.mark.parametrize("content, words", [
    (b"", "is empty"), (b"PERFILE2" + bytes(300), "perf.data"), (b"hello\n", "not a selfprof dump"),
    (b"SELFPROF" + struct.pack("<I", 3) + bytes(300), "use a newer selfprof"),
    (b"SELFPROF\1\0\0\0", "cut short"), (b"SELFPROF\1" + bytes(300), "is damaged")])
def test_what_is_not_a_good_dump_gets_a_clear_error(tmp_path, content, words):
    (tmp_path / "a.sprof").write_bytes(content)
    assert words in refusal(tmp_path / "a.sprof") and words in refusal(tmp_path)


def test_missing_inputs_and_fifos_are_refused_without_blocking(tmp_path):
    assert "has no dumps" in refusal(tmp_path)
    assert "No such file" in refusal(tmp_path / "absent")
    os.mkfifo(tmp_path / "a.sprof")
    assert "not a regular file" in refusal(tmp_path, timeout=20)


def test_one_bad_dump_does_not_spoil_a_folder(tmp_path):
    simple(tmp_path / "good.sprof")
    (tmp_path / "being-made.sprof").write_bytes(b"")
    (tmp_path / "vanished.sprof").symlink_to("nowhere")
    assert selfprof("report", tmp_path).stderr == ""
    (tmp_path / "bad.sprof").write_bytes(b"rubbish")
    done = selfprof("report", tmp_path)
    assert "left out" in done.stderr and "bad.sprof" in done.stdout and "work" in done.stdout.split()


def test_a_module_that_is_a_fifo_is_not_opened(tmp_path):
    path = simple(tmp_path / "a.sprof")
    binary, = tmp_path.glob("*/app")
    binary.unlink()
    os.mkfifo(binary)
    assert "app+0x" in selfprof("report", path, timeout=20).stdout


def test_the_deepest_stack_reads_and_a_deeper_one_is_refused(tmp_path):
    path = simple(tmp_path / "a.sprof", ["f"] * 65536)
    assert folded(path)[0][0].count(";") == 65535
    assert selfprof("report", "--top-down", "--bottom-up", path).stdout.count("f (65536 deep)") == 2
    assert "limit on stack depth" in refusal(simple(path, ["f"] * 65537))


def test_huge_ids_and_sizes_take_no_memory(tmp_path):
    dump = Dump()
    dump.frame("main")
    dump.add(dumps.FRAME, 2**62, 2**62 - 1, 1, dumps.CODE)
    dump.thread(2**32 - 2, "far", tid=5)
    dump.sample(2**62)
    path = dump.write(tmp_path / "a.sprof")
    assert selfprof("export", "-f", "folded", path, **memory_cap(256 << 20)).stdout == "main;main 1\n"
    os.truncate(path, 17 << 30)
    assert "limit of 16 GiB" in refusal(path, **memory_cap(256 << 20))
    path.unlink()


def test_running_out_of_memory_is_an_error_and_not_a_crash(tmp_path):
    dump = Dump()
    dump.chunks += [dumps.chunk(bytes([dumps.SAMPLE, 0]) * 30000)] * 300
    assert "out of memory" in refusal(dump.write(tmp_path / "a.sprof"), **memory_cap(256 << 20))


def test_200_truncated_or_flipped_dumps_neither_crash_nor_hang(tmp_path):
    rng, path = random.Random(1), varied(tmp_path / "run/a.sprof")
    selfprof("seal", path)
    original, statuses = path.read_bytes(), set()
    commands = [["report"], ["report", "--salvage", "--by", "time", "--threads"], ["info", "--salvage"],
                ["export", "--salvage", "-f", "json"], ["export", "--salvage", "-f", "html"]]
    for turn in range(200):
        data = bytearray(original)
        if turn % 3 == 0:
            del data[rng.randrange(len(data)):]
        for _ in range(rng.choice([1, 3, 20]) if turn % 3 else 0):
            at = rng.choice([rng.randrange(256), rng.randrange(len(data)), -rng.randrange(1, 500)])
            data[at] ^= 1 << rng.randrange(8)
        path.write_bytes(data)
        done = selfprof(*commands[turn % len(commands)], path, check=False, timeout=30, **memory_cap(2 << 30))
        assert done.returncode in (0, 2) and "out of memory" not in done.stderr, (turn, done.stderr)
        statuses.add(done.returncode)
    assert statuses == {0, 2}


def test_a_thousand_dumps_are_one_profile_with_few_descriptors(tmp_path):
    for rank in range(1000):
        simple(tmp_path / f"{rank}.sprof", count=1 + rank % 5, pid=1000 + rank, rank=rank)
    report = selfprof("report", tmp_path,
                      preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_NOFILE, (32, 32)))
    assert "1,000 processes" in report.stdout and "across 1000 ranks" in report.stdout
    assert total(folded(tmp_path)) == 3000 * MS
    shutil.rmtree(tmp_path)


def test_a_million_samples_fit_in_300_mb(tmp_path):
    path = dumps.large_dump(tmp_path / "a.sprof", 1_000_000)
    assert "1,000,000 samples" in selfprof("report", "--bottom-up", path, **memory_cap(300 << 20)).stdout


def test_a_frame_in_a_module_that_no_record_defines_costs_only_its_own_samples(tmp_path):
    dump = Dump()
    dump.sample("main", 3)
    dump.add(dumps.FRAME, 2, 1, 7, 0x40)
    dump.sample(2, 5)
    path = dump.write(tmp_path / "a.sprof")
    assert folded(path, value="samples") == [("main", 3)]
    assert "lacks the stacks of 5 of its samples" in selfprof("report", path).stdout
