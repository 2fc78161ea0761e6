"""Programs start and run under a debugger, under valgrind and in a browser's sandbox."""
import re

import pytest

from harness import compile_program, folded, milliseconds, need, preload, run, selfprof
from tolerance import between


def notices(folder):
    return " ".join(selfprof("report", folder).stdout.split())


def test_gdb_stops_at_its_breakpoint_and_at_no_sample(tmp_path):
    program = compile_program("programs/debuggee.c", tmp_path, "-O0")
    gdb = [need("gdb"), "-q", "-nx", "-batch"]
    if "exited normally" not in run([*gdb, "-ex", "run", "true"], check=False).stdout:
        pytest.skip("gdb cannot trace a program here")
    wrapper = " ".join(f"{name}={value}" for name, value in preload(tmp_path / "run").items())
    commands = f"set exec-wrapper env {wrapper}", "break twice", "run", "finish", "next", "next", "continue"
    done = run([*gdb, *(word for command in commands for word in ("-ex", command)), program])
    assert "Value returned is $1 = 42" in done.stdout and "result 42" in done.stdout
    assert "exited normally" in done.stdout
    assert not re.search("received signal|Signal", done.stdout + done.stderr)
    assert milliseconds(folded(tmp_path / "run"), "main;burn") == between(150)


def test_a_threaded_program_runs_clean_under_valgrind_and_the_report_says_why_it_has_no_waits(tmp_path):
    program = compile_program("hosts/threads.c", tmp_path)
    for fair in ("no", "yes", "yes"):  # a thread must lose its turn within the library, which is up to chance
        done = run([need("valgrind"), "-q", f"--fair-sched={fair}", "--error-exitcode=9", program],
                   env=preload(tmp_path / "run", events="wall") | {"HOST_IN_HASTE": 1})
        assert done.stderr == ""
    assert "could not have its thread: the program runs under valgrind" in notices(tmp_path / "run")


def test_the_report_says_why_a_program_that_counts_its_threads_has_no_waits(tmp_path):
    program = compile_program("hosts/counts_threads.c", tmp_path)
    done = run([program], env=preload(tmp_path / "run", events="wall"))
    assert done.stdout == "1 thread\n1 in its child\n"
    assert "the program counts its own threads" in notices(tmp_path / "run")
