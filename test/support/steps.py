"""Drives test/programs/steps.c, and reads what it says of itself beside what the profile says."""
import contextlib
import functools
import json
import os
import select
import shutil
import signal
import subprocess
import tempfile
from collections import namedtuple
from pathlib import Path

import pytest

from harness import LIBRARY, TOOL, clean_environment, compile_program, preload, run, selfprof

Step = namedtuple("Step", "name result start_ms end_ms blocked_ms")
ORDINARY_USER = "nobody" if os.geteuid() == 0 else None


@functools.cache
def _public():
    folder = tempfile.TemporaryDirectory()
    os.chmod(folder.name, 0o755)
    shutil.copy(LIBRARY, folder.name)
    shutil.copy(TOOL, folder.name)
    return folder


def public(name):
    """A path in a folder that any user can read, unlike pytest's. It has the command and the library."""
    return Path(_public().name) / name


def open_folder():
    """A new one that any user can write."""
    path = Path(tempfile.mkdtemp(dir=public("")))
    path.chmod(0o777)
    return path


@functools.cache
def program(*flags):
    return compile_program("programs/steps.c", open_folder(), *flags)


def parse(line):
    name, result, *times = line.split()
    return Step(name, int(result), *map(float, times))


def perform(folder, *steps, flags=(), user=None, status=0, **settings):
    """A bare preload run. Returns the steps that ended, in order."""
    done = run([program(*flags), *steps], user=user, check=False, cwd="/",
               env=preload(folder, **settings) | {"LD_PRELOAD": public(LIBRARY.name)})
    assert (done.returncode, done.stderr) == (status, ""), done.stdout
    return [parse(line) for line in done.stdout.splitlines()]


class Host:
    """A running program that takes one step at a time."""

    def __init__(self, process):
        self.process = process

    def send(self, step):
        self.process.stdin.write(f"{step}\n".encode())

    def answer(self):
        if not select.select([self.process.stdout], [], [], 60)[0]:
            pytest.fail("the host hung")
        return parse(self.process.stdout.readline().decode())

    def do(self, step):
        self.send(step)
        return self.answer()

    def end(self):
        self.process.stdin.close()
        return self.process.wait(60)


@contextlib.contextmanager
def running(*launcher, env=None, **options):
    environment = clean_environment() | {k: str(v) for k, v in (env or {}).items()}
    with subprocess.Popen([*launcher, program()], env=environment, stdin=subprocess.PIPE, bufsize=0,
                          stdout=subprocess.PIPE, start_new_session=True, **options) as process:
        try:
            host = Host(process)
            host.pid = host.do("pid").result
            yield host
        finally:
            with contextlib.suppress(ProcessLookupError):
                os.killpg(process.pid, signal.SIGKILL)


def info(*inputs):
    return json.loads(selfprof("info", "--json", *inputs).stdout)


def exported(*inputs):
    return json.loads(selfprof("export", "--format", "json", *inputs).stdout)


def time_of_day_ms(profile, time_ns):
    return (profile["start_realtime_ns"] + time_ns) / 1e6
