"""PostgreSQL on a Unix socket, with clients that queue for one row."""
import contextlib
import os
import pwd
import re
import shutil
import signal
import tempfile
import time
from pathlib import Path

import pytest

from attaching import check_agreement, watching
from harness import BUILD, LIBRARY, need, preload, run, selfprof
from probes import need_perf
from workloads import Process

HOLD_A_ROW = "begin;\nupdate account set balance = balance + 1;\n\\sleep 20 ms\nend;\n"
ROW_LOCKS = "XactLockTableWait|LockTuple|heap_lock_tuple"
DAEMONS = "checkpointer|background writer|walwriter|launcher"


@pytest.fixture
def programs(folder):
    """A copy, since the server's user may not be able to enter the build."""
    if not (BUILD / "postgresql/usr").exists():
        pytest.skip("PostgreSQL is not unpacked; run `make test-programs`")
    shutil.copytree(BUILD / "postgresql/usr", folder / "usr", symlinks=True,
                    ignore=shutil.ignore_patterns("bitcode", "locale", "man", "doc"))
    return next(folder.glob("usr/lib/postgresql/*/bin"))


@pytest.fixture
def folder():
    """Not under tmp_path, which another user cannot enter."""
    with tempfile.TemporaryDirectory(prefix="selfprof-postgres-") as path:
        yield Path(path)


def unprivileged(folder):
    """The start of a command that runs as the folder's owner, since the server refuses to be root."""
    if os.geteuid() != 0:
        return []
    user = pwd.getpwnam("nobody")
    os.chown(folder, user.pw_uid, user.pw_gid)
    return [need("setpriv"), "--reuid", user.pw_uid, "--regid", user.pw_gid, "--clear-groups"]


@contextlib.contextmanager
def serving(programs, folder, **settings):
    """With settings, it is preloaded. Gives its pid, and a way to run one of its clients."""
    as_owner, address = unprivileged(folder), ["-h", folder, "-U", "tester"]
    if settings:
        settings = preload(folder / "run", **settings) | {"LD_PRELOAD": shutil.copy(LIBRARY, folder)}
    if not (folder / "data").exists():
        run([*as_owner, programs / "initdb", "--no-sync", "-A", "trust", "-U", "tester", "data"], cwd=folder)
    with Process([*as_owner, "env", *(f"{name}={value}" for name, value in settings.items()),
                  programs / "postgres", "-D", "data", "-k", folder, "-c", "listen_addresses=",
                  "-c", "fsync=off"], cwd=folder) as server:
        try:
            deadline = time.monotonic() + 60
            while run([programs / "pg_isready", *address, "-d", "postgres"], check=False).returncode:
                assert server.is_running() and time.monotonic() < deadline
                time.sleep(0.1)
            yield server.pid, lambda name, \
                *words: run([programs / name, *address, *words, "postgres"], cwd=folder)
        finally:
            # Its children have sessions of their own, so only the server can end them all.
            os.kill(server.pid, signal.SIGINT)
            outcome = server.wait(timeout=60)
    assert outcome.status == 0, outcome


def record_row_locks(programs, folder):
    (folder / "hold.sql").write_text(HOLD_A_ROW)
    with serving(programs, folder, events="wall") as (_, client):
        client("psql", "-c", "create table account as select 0 balance")
        client("pgbench", "-n", "-c", 6, "-T", 3, "-f", "hold.sql")
    return folder / "run"


def test_from_outside_it_agrees_with_the_library(programs, folder):
    need_perf()
    with serving(programs, folder) as (pid, client):
        client("pgbench", "-i", "-q")
        with watching(pid, folder / "outside"):
            client("pgbench", "-n", "-c", 2, "-T", 3)
    with serving(programs, folder, events="task-clock") as (_, client):
        client("pgbench", "-n", "-c", 2, "-T", 3)
    check_agreement(folder / "run", folder / "outside")


def rows_under(heading, report):
    [table] = [table for table in report.split("\n\n") if re.search(heading, table.split("\n")[0])]
    return table.split("\n")[1:]


def test_the_wait_for_a_row_comes_first_and_idle_daemons_are_set_aside(programs, folder):
    report = selfprof("report", record_row_locks(programs, folder)).stdout
    waits = rows_under("Waiting in", report)
    assert re.search(rf" lock .*({ROW_LOCKS}).*UPDATE waiting", waits[0]), report
    assert not re.search(rf"event .*({DAEMONS})", "\n".join(waits)), report
    assert float(re.search(r"([\d.]+)% .* blocked on a lock", report)[1]) > 50, report
    assert "UPDATE waiting" in rows_under("PID +Process", report)[0], report
    assert re.search(DAEMONS, "\n".join(rows_under("Idle or joining", report))), report
