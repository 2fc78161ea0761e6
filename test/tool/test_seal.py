"""selfprof seal: names that stay with a dump, and dumps that come to no harm."""
import fcntl
import gzip
import resource
import shutil
import struct
import subprocess
import zlib
from pathlib import Path

import pytest

import dumps
from addresses import END_OFFSET, NAME, SEAL_PLACE, SOURCE, dump_at, functions, read_seal, seal_place
from harness import TOOL, clean_environment, compile_program, folded, preload, run, selfprof, total


@pytest.fixture(scope="module")
def built(tmp_path_factory):
    return compile_program("programs/named.c", tmp_path_factory.mktemp("named"))


@pytest.fixture
def program(built, tmp_path):
    return Path(shutil.copy2(built, tmp_path))


def make_dump(program, name="1", **options):
    start, size = functions(program)["hidden"]
    return dump_at(program.parent / f"run/{name}.sprof", program, range(start, start + size), **options)


def qualities(dump):
    return {entry.quality for entry in read_seal(dump).values()}


def without_seal(data):
    end, = struct.unpack_from("<Q", data, END_OFFSET)
    return data[:SEAL_PLACE] + data[SEAL_PLACE + 16:end]


def test_a_sealed_dump_reads_the_same_once_its_binary_has_gone(program):
    dump = make_dump(program)
    before, original = sorted(folded(dump)), dump.read_bytes()
    assert not selfprof("seal", dump).stderr
    program.unlink()
    assert sorted(folded(dump)) == before and total(before, "^hidden;middle;inner$")
    assert not selfprof("export", "--format", "folded", dump).stderr
    assert without_seal(dump.read_bytes()) == without_seal(original)


def test_sealing_again_changes_nothing_even_without_the_binary(program):
    dump = make_dump(program)
    selfprof("seal", dump)
    sealed = dump.read_bytes()
    selfprof("seal", dump)
    program.unlink()
    selfprof("seal", dump)
    assert dump.read_bytes() == sealed


def test_a_seal_of_names_alone_is_enriched_on_reading_and_by_a_full_seal(program):
    dump = make_dump(program)
    done = selfprof("seal", "--at-exit", dump.parent)
    assert qualities(dump) == {NAME} and not done.stdout + done.stderr
    assert total(folded(dump), "inner")
    selfprof("seal", dump)
    assert qualities(dump) == {SOURCE}


def test_a_bare_preload_run_keeps_its_names_after_a_rebuild(program, tmp_path):
    run([program], env=preload(tmp_path / "run"))
    compile_program("programs/named.c", tmp_path, "-DSTEP=2", "-O0")
    stacks = folded(tmp_path / "run")
    assert total(stacks, "main;exported;hidden$") > 0.5 * total(stacks)
    assert f"{program} is not the file that was profiled" in selfprof("seal", tmp_path / "run").stderr
    assert folded(tmp_path / "run") == stacks


@pytest.mark.parametrize("state, sealed", [(dumps.OPEN, False), (dumps.EXECED, False), (dumps.EXITED, True),
                                           (dumps.ROTATED, True), (dumps.SNAPSHOT, True)])
def test_a_dump_that_is_being_written_is_left_alone(program, state, sealed):
    dump = make_dump(program, state=state)
    original = dump.read_bytes()
    with dump.open("rb") as writer:
        fcntl.flock(writer, fcntl.LOCK_EX)
        assert ("still being written" in selfprof("seal", dump).stderr) != sealed
    assert (dump.read_bytes() != original) == sealed
    selfprof("seal", dump)
    assert qualities(dump) == {SOURCE}


def test_a_writers_record_lock_is_not_waited_for(program):
    """That is what its flock becomes on NFS."""
    dump = make_dump(program)
    with dump.open("r+b") as writer:
        fcntl.lockf(writer, fcntl.LOCK_EX)
        selfprof("seal", dump, timeout=30)
    assert qualities(dump) == {SOURCE}


def test_an_abruptly_ended_dump_gives_back_its_reserve_and_nothing_else(program):
    dump = make_dump(program, state=dumps.OPEN)
    used = dump.read_bytes() + bytes(5000) + b"not blank"
    dump.write_bytes(used + bytes(300_000))
    selfprof("seal", dump)
    assert dump.read_bytes()[dumps.HEADER_SIZE:len(used)] == used[dumps.HEADER_SIZE:]
    assert dump.stat().st_size == sum(seal_place(dump)) < len(used) + 5000


def test_several_sealers_at_once_leave_every_dump_whole(program):
    first = make_dump(program)
    original = first.read_bytes()
    copies = [first.with_name(f"copy-{n}.sprof") for n in range(150)]
    for copy in copies:
        copy.write_bytes(original)
    sealers = [subprocess.Popen([TOOL, "seal", *flags, first.parent], env=clean_environment())
               for flags in ([], ["--at-exit"], [], ["--at-exit"])]
    assert [sealer.wait(120) for sealer in sealers] == [0] * 4
    for copy in copies:
        assert qualities(copy) == {SOURCE} and without_seal(copy.read_bytes()) == without_seal(original)


def test_a_write_that_fails_part_way_keeps_the_earlier_seal(program):
    dump = make_dump(program)
    selfprof("seal", "--at-exit", dump.parent)
    before = dump.read_bytes()
    limit = len(before) + 40
    done = selfprof("seal", dump, check=False,
                    preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (limit, limit)))
    assert done.returncode == 2 and "cannot be sealed" in done.stderr and dump.read_bytes() == before


def test_a_sealer_that_stopped_before_the_header_did_no_harm(program):
    dump = make_dump(program)
    selfprof("seal", "--at-exit", dump.parent)
    header = dump.read_bytes()[:dumps.HEADER_SIZE]
    selfprof("seal", dump)
    dump.write_bytes(header + dump.read_bytes()[dumps.HEADER_SIZE:-10])
    assert qualities(dump) == {NAME}
    selfprof("seal", dump)
    assert qualities(dump) == {SOURCE}


def test_a_damaged_seal_is_a_warning_and_is_renewed(program):
    dump = make_dump(program)
    selfprof("seal", dump)
    good, data = read_seal(dump), bytearray(dump.read_bytes())
    data[-20] ^= 1
    dump.write_bytes(data)
    done = selfprof("export", "--format", "folded", dump)
    assert "hidden" in done.stdout and "are damaged" in done.stderr
    selfprof("seal", dump)
    assert read_seal(dump) == good


def test_a_newer_seal_is_not_overwritten(program):
    dump = make_dump(program)
    selfprof("seal", dump)
    (offset, _), data = seal_place(dump), bytearray(dump.read_bytes())
    struct.pack_into("<I", data, offset + 12, 2)
    struct.pack_into("<I", data, offset + 8, zlib.crc32(data[offset + 12:]))
    dump.write_bytes(data)
    done = selfprof("seal", dump, check=False)
    assert done.returncode == 2 and "newer selfprof" in done.stderr and dump.read_bytes() == data


def test_a_bad_dump_is_left_as_it_is_and_the_rest_are_sealed(program):
    cut, good = make_dump(program, "1"), make_dump(program, "2", pid=2)
    remains = cut.read_bytes()[:-100]
    cut.write_bytes(remains)
    done = selfprof("seal", good.parent, check=False)
    assert done.returncode == 2 and "1.sprof is cut short" in done.stderr
    assert cut.read_bytes() == remains and qualities(good) == {SOURCE}


def test_hostile_names_come_back_from_a_seal_unchanged(tmp_path):
    dump = dumps.hostile_dump(tmp_path / "1.sprof")
    before = folded(dump)
    selfprof("seal", dump)
    shutil.rmtree(next(path for path in tmp_path.iterdir() if path.is_dir()))
    assert folded(dump) == before


def test_formats_are_written_at_exit_and_an_unknown_one_is_one_line(program):
    folder = make_dump(program).parent
    done = selfprof("seal", "--at-exit", folder, env={"SELFPROF_FORMAT": "folded,nonsense,pprof"},
                    check=False)
    assert done.returncode == 2
    assert done.stderr.count("\n") == 1 and "SELFPROF_FORMAT" in done.stderr and "nonsense" in done.stderr
    assert "hidden;middle;inner " in next(folder.glob("*.folded")).read_text()
    assert b"hidden" in gzip.decompress(next(folder.glob("*.gz")).read_bytes())
