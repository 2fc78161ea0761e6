"""Names for code made at run time, from perf maps, and stacks through the runtimes that write them."""
import os
import time
from pathlib import Path

import pytest

from addresses import dump_at, resolve, stack_of
from harness import folded, selfprof

AT = 0x7e0000001000


@pytest.fixture
def perf_map():
    """The map of this process, which no other can be using."""
    path = Path(f"/tmp/perf-{os.getpid()}.map")
    path.unlink(missing_ok=True)
    yield path
    path.unlink(missing_ok=True)


def names(folder, addresses, *flags, **options):
    found, warnings = resolve(folder, None, addresses, *flags, pid=os.getpid(), **options)
    return {at: stack_of(entry) for at, entry in found.items()}, warnings


def test_the_latest_line_that_covers_an_address_names_it(perf_map, tmp_path):
    perf_map.write_text(f"{AT:x} 100 JS:~old /a b.js\nnonsense\n0x{AT + 16:016x} 0x10 void New.run(int)\r\n")
    assert names(tmp_path, [AT, AT + 16, AT + 32, AT + 0x100]) == (
        {AT: "JS:~old /a b.js", AT + 16: "void New.run(int)", AT + 32: "JS:~old /a b.js"}, "")


def test_sealed_names_outlast_the_map_and_a_later_one(perf_map, tmp_path):
    perf_map.write_text(f"{AT:x} 10 compiled\n")
    dump = dump_at(tmp_path / "1.sprof", None, [AT], pid=os.getpid())
    selfprof("seal", "--at-exit", tmp_path)
    perf_map.write_text(f"{AT:x} 10 another process's\n")
    selfprof("seal", dump)
    perf_map.unlink()
    assert folded(dump, value="samples") == [("compiled", 1)]


@pytest.mark.parametrize("age, reason", [(3600, "older than"), (-3600, "written after")])
def test_the_map_of_another_process_with_that_pid_is_not_used(perf_map, tmp_path, age, reason):
    perf_map.write_text(f"{AT:x} 10 stale\n")
    os.utime(perf_map, (time.time() - age,) * 2)
    found, warnings = names(tmp_path, [AT])
    assert not found and reason in warnings


def test_another_users_map_is_not_used(perf_map, tmp_path):
    if os.geteuid():
        pytest.skip("only root can give a file away")
    perf_map.write_text(f"{AT:x} 10 planted\n")
    os.chown(perf_map, 54321, 54321)
    found, warnings = names(tmp_path, [AT])
    assert not found and "another user" in warnings


def test_another_hosts_map_comes_from_symfs_alone(perf_map, tmp_path):
    perf_map.write_text(f"{AT:x} 10 this host's\n")
    assert not names(tmp_path, [AT], host="elsewhere")[0]
    (tmp_path / "root/tmp").mkdir(parents=True)
    (tmp_path / "root/tmp" / perf_map.name).write_text(f"{AT:x} 10 that host's\n")
    assert names(tmp_path, [AT], "--symfs", tmp_path / "root", host="elsewhere")[0] == {AT: "that host's"}


def test_a_map_that_is_a_fifo_is_a_warning(perf_map, tmp_path):
    os.mkfifo(perf_map)
    found, warnings = names(tmp_path, [AT])
    assert not found and "not a regular file" in warnings
