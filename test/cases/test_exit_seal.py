"""The seal of a bare preload run: it comes to exist, and the program and its user hardly meet the sealer."""
import fcntl
import os
import shutil
import subprocess
import time

import pytest

from addresses import seal_place
from harness import (CFLAGS, LIBRARY, TOOL, clean_environment, compile_program, folded, need, preload, run,
                     total)

LATE_HANDLER = r"""
#include "host.h"
static int wake[2];
static pthread_t helper, sleeper;
static void *await_the_word(void *unused) { char word; REQUIRE(read(wake[0], &word, 1) == 1); return unused; }
static void *sleep_on(void *unused) { usleep(900 * 1000 * 1000); puts("woken"); return unused; }
static void finish(int status, void *unused)
{
    REQUIRE(write(wake[1], "", 1) == 1 && pthread_join(helper, NULL) == 0);
    usleep(50000);
    printf("joined, and %s\n", wait(NULL) < 0 && errno == ECHILD ? "no child" : "a child");
}
__attribute__((constructor)) static void early(void) { on_exit(finish, NULL); }
void begin(void)
{
    REQUIRE(pipe(wake) == 0);
    helper = start(await_the_word, NULL);
    sleeper = start(sleep_on, NULL);
    burn(60);
}
"""


@pytest.fixture
def threaded(tmp_path):
    return compile_program("hosts/outlives_exit.c", tmp_path)


@pytest.fixture
def gate(tmp_path):
    """An installation whose sealer does nothing until this FIFO is closed."""
    (tmp_path / "slow").mkdir()
    os.mkfifo(tmp_path / "gate")
    shutil.copy(LIBRARY, tmp_path / "slow")
    (tmp_path / "slow/selfprof").write_text(
        f'#!/bin/sh\nread word <"{tmp_path}/gate"\nexec "{TOOL}" "$@"\n')
    (tmp_path / "slow/selfprof").chmod(0o755)
    with open(tmp_path / "gate", "r+b", buffering=0) as fifo:
        yield fifo
        fifo.write(b"\n")


def slowly(tmp_path):
    return preload(tmp_path / "run") | {"LD_PRELOAD": tmp_path / "slow/libselfprof.so"}


def is_sealed(folder):
    return all(seal_place(dump)[1] for dump in folder.glob("*.sprof"))


@pytest.mark.parametrize("host", ["outlives_exit", "split"])
def test_the_program_ends_and_lets_go_of_its_files_while_its_sealer_is_held_up(host, gate, tmp_path):
    program = compile_program(f"hosts/{host}.c", tmp_path)
    with open(tmp_path / "lock", "w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        run([program], env=slowly(tmp_path), pass_fds=[lock.fileno()])  # which reads its pipes to their end
    with open(tmp_path / "lock") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
    assert not is_sealed(tmp_path / "run")


def test_a_reader_waits_for_the_sealer_which_still_has_the_deleted_program(threaded, gate, tmp_path):
    run([threaded], env=slowly(tmp_path))
    threaded.unlink()
    with subprocess.Popen([TOOL, "export", "-f", "folded", tmp_path / "run"], env=clean_environment(),
                          stdout=subprocess.PIPE, text=True) as reader:
        time.sleep(0.3)
        waited = reader.poll() is None
        gate.write(b"\n")
        assert ";main;burn" in reader.communicate(timeout=60)[0] and waited
    assert is_sealed(tmp_path / "run")


def test_exports_are_there_when_the_program_has_ended_and_its_threads_did_not_run_on(threaded, tmp_path):
    run([threaded], env=preload(tmp_path / "run", format="folded"))
    assert ";main;burn" in next((tmp_path / "run").glob("*.folded")).read_text()
    assert is_sealed(tmp_path / "run")


@pytest.mark.parametrize("script", ['exec env "$@"', 'env "$@"; exit $?'], ids=["first", "its child"])
def test_a_container_does_not_take_the_sealer_with_it(script, threaded, tmp_path):
    container = [need("unshare"), "--user", "--map-root-user", "--pid", "--fork", "--mount-proc"]
    if run([*container, "true"], check=False).returncode:
        pytest.skip("this user cannot make a PID namespace")
    settings = [f"{name}={value}" for name, value in preload(tmp_path / "run").items()]
    run([*container, "sh", "-c", script, "sh", *settings, threaded])
    threaded.unlink()
    assert total(folded(tmp_path / "run"), ";main;burn")


def test_a_handler_that_runs_after_ours_gets_its_threads_back_and_finds_no_child(tmp_path):
    run(["gcc", *CFLAGS, "-shared", "-fPIC", "-xc", "-", "-o", tmp_path / "late.so"], stdin_text=LATE_HANDLER)
    run(["gcc", "-xc", "-", "-xnone", tmp_path / "late.so", "-o", tmp_path / "app"],
        stdin_text="void begin(void); int main(void) { begin(); }")
    assert run([tmp_path / "app"], env=preload(tmp_path / "run")).stdout == "joined, and no child\n"
    assert total(folded(tmp_path / "run"), ";begin;burn") and is_sealed(tmp_path / "run")


def test_the_command_can_be_installed_anew_as_soon_as_the_program_has_ended(threaded, tmp_path):
    library = shutil.copy(LIBRARY, tmp_path)
    shutil.copy(TOOL, tmp_path)
    for attempt in range(5):
        run([threaded], env=preload(tmp_path / f"run{attempt}") | {"LD_PRELOAD": library})
        open(tmp_path / "selfprof", "r+b").close()
        assert total(folded(tmp_path / f"run{attempt}"), ";main;burn")
        assert is_sealed(tmp_path / f"run{attempt}")
