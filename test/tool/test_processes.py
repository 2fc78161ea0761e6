"""Runs of many processes: their ranking, --process, idle daemons and the kinds of wait."""
import json
import re

import pytest

import dumps
from dumps import BLOCKED, FIRST, MS, NANOSECONDS, Dump
from harness import folded, need, preload, run, selfprof

WALL_EVENTS = [("wall", NANOSECONDS, 10 * MS, dumps.WALL, 1), ("task-clock", NANOSECONDS, MS, dumps.PERF)]
PREAD, RECVFROM, SEMOP, EPOLL_WAIT = 17, 45, 65, 232


def test_a_builds_first_screen_names_the_slow_file_and_the_compilers_phase(tmp_path):
    names = [f"part{i}" for i in range(6)]
    for name in names:
        (tmp_path / f"{name}.cc").write_text(f"int {name}() {{ return 1; }}\n")
    (tmp_path / "tables.cc").write_text(
        "constexpr long sum(long n) { long s = 0; for (long i = 0; i < 150000; i++) s += i % n; return s; }\n"
        + "".join(f"static_assert(sum({n}) > 0);\n" for n in range(2, 6)))
    (tmp_path / "Makefile").write_text(f"all: {'.o '.join(names)}.o tables.o\n")
    run([need("make"), "-j2", f"CXX={need('c++')}"], cwd=tmp_path, env=preload(tmp_path / "run"))
    lines = selfprof("report", tmp_path / "run").stdout.splitlines()[:16]
    heading = next(i for i, line in enumerate(lines) if line.endswith("Process"))
    assert re.search(r"cc1plus .*tables\.cc", lines[heading + 1]), lines
    assert re.search(r"Main branches of cc1plus .*tables\.cc.*(c_parse|constant)", "\n".join(lines),
                     re.S), lines


@pytest.fixture
def family(tmp_path):
    members = [(10, 1, ["make"]), (11, 10, ["sh", "-c", "make docs"]), (12, 11, ["cc1", "-O2", "src/slow.c"]),
               (13, 10, ["cc1", "-O2", "src/quick.c"]), (14, 10, ["as"]), (15, 10, ["as"])]
    for pid, parent, arguments in members:
        dump = Dump(pid=pid, ppid=parent, program=arguments[0], arguments=arguments, start=pid * MS,
                    flags=FIRST, last=500 * MS)
        dump.sample(f"__in{pid}", 100 if pid == 12 else pid)
        dump.write(tmp_path / f"{pid}.sprof")
    return tmp_path


def test_processes_are_ranked_and_those_of_one_name_are_one_row(family):
    text = selfprof("report", family).stdout
    rows = re.findall(r"^ *[\d.]+% +([\d.]+) ms +(\d+(?: of)?)  (.*)$", text, re.M)
    assert [(float(ms), pid) for ms, pid, _ in rows] == [(100, "12"), (29, "2 of"), (13, "13"), (11, "11")]
    assert "src/slow.c" in rows[0][2] and "4 of 5 commands" in text


@pytest.mark.parametrize("value, pids", [
    ("make", {10}), ("cc1", {12, 13}), ("slow.c", {12}), ("cc1 * src/quick.c", {13}), ("low.c", set()),
    ("command=make", {10, 11}), ("tree=11", {11, 12}), ("tree=sh", {11, 12}),
    ("tree=make", set(range(10, 16)))])
def test_a_process_is_chosen_by_name_by_command_or_with_its_descendants(family, value, pids):
    assert {int(stack[4:]) for stack, _ in folded("--process", value, family)} == pids


def server(folder, busy):
    """Six daemons in epoll for a second and, if `busy`, a worker that runs and waits in three ways."""
    for pid in range(10, 16):
        dump = Dump(pid=pid, program=f"daemon{pid}", events=WALL_EVENTS)
        dump.sample("main;serve;epoll_wait", weight=1000 * MS, bits=BLOCKED, syscall=EPOLL_WAIT)
        dump.write(folder / f"{pid}.sprof")
    if busy:
        dump = Dump(pid=20, program="worker", events=WALL_EVENTS)
        dump.sample("main;work", 100, event=1)
        for stack, call, ms in ("lock_row", SEMOP, 600), ("load", PREAD, 200), ("ask", RECVFROM, 100):
            dump.sample(f"main;{stack}", ms // 10, bits=BLOCKED, syscall=call)
        dump.write(folder / "20.sprof")
    return folder


def test_idle_daemons_are_set_aside_only_beside_a_process_that_works(tmp_path):
    text = selfprof("report", server(tmp_path / "busy", True)).stdout
    assert re.search(r"^ *60\.0% .*lock_row", text, re.M) and not re.search(r"%.*daemon", text)
    assert re.search(r"^ *20\.0% .*disk", text, re.M) and re.search(r"^ *10\.0% .*network", text, re.M)
    assert re.search(r"^ *85\.7% .*event", selfprof("report", "--idle", tmp_path / "busy").stdout, re.M)
    assert re.search(r"^ *100\.0% .*event", selfprof("report", server(tmp_path / "idle", False)).stdout, re.M)


def test_json_keeps_the_kinds_of_its_version_and_adds_the_medium(tmp_path):
    activities = json.loads(selfprof("export", "--format", "json",
                                     server(tmp_path, True)).stdout)["activities"]
    assert {(each["syscall"], each["kind"], each["medium"]) for each in activities if each["syscall"]} == {
        ("epoll_wait", "io", "event"), ("pread64", "io", "disk"), ("recvfrom", "io", "network"),
        ("semop", "lock", "")}
