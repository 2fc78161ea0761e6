"""Starts programs that are not preloaded, for `record -p`."""
import contextlib
import functools
import signal
import subprocess

from accounting import summary
from harness import TOOL, clean_environment, compile_program, folded, milliseconds_by_leaf, run
from steps import open_folder, public
from tolerance import near_share


@functools.cache
def busy():
    return compile_program("programs/busy.c", open_folder())


@contextlib.contextmanager
def running(*command, status=7, env=None, **options):
    """A program that says when it is ready, and ends with `status` when its input closes."""
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True,
                          env=clean_environment() | {k: str(v) for k, v in (env or {}).items()},
                          **options) as target:
        try:
            assert target.stdout.readline() == "ready\n"
            yield target
            if not target.stdin.closed:
                target.stdin.close()
            assert target.wait(timeout=60) == status, target.stdout.read()
        finally:
            target.kill()


def attach(pid, *options, duration="1s", user=None, check=True):
    """Returns the run's folder, and the finished command."""
    folder = open_folder()
    return folder, run([public("selfprof"), "record", "--no-page", "-o", folder, "--duration", duration,
                        *options, "-p", pid],
                       user=user, check=check, cwd=folder)


@contextlib.contextmanager
def recording(*options):
    """A recorder that has attached. It is killed if the block does not see it end."""
    with subprocess.Popen([str(word) for word in (TOOL, "record", "--no-page", *options)],
                          env=clean_environment(),
                          stderr=subprocess.PIPE, text=True) as recorder:
        try:
            assert "recording" in recorder.stderr.readline()
            yield recorder
        finally:
            recorder.kill()


def finish(recorder, ending=None):
    """Returns what it said."""
    if ending:
        recorder.send_signal(ending)
    said = recorder.communicate(timeout=120)[1]
    assert recorder.returncode == (-ending if ending == signal.SIGKILL else 0), said
    return said


@contextlib.contextmanager
def watching(pid, folder):
    """Records the process until the block ends."""
    with recording("--no-report", "-o", folder, "-p", pid) as recorder:
        yield
        finish(recorder, signal.SIGINT)


def check_agreement(preloaded, outside):
    """Stacks are whole, and each of the busiest functions in user mode has the same share as preloaded."""
    def shares(folder):
        leaves = \
            milliseconds_by_leaf([pair for pair in folded(folder) if not pair[0].endswith("]")], "kernel")
        return {name: ms / sum(leaves.values()) for name, ms in leaves.items()}

    inside, seen = shares(preloaded), shares(outside)
    top = sorted(inside, key=inside.get)[-5:]
    print(summary(outside)["trust"]["whole_share"], [(name, inside[name], seen.get(name)) for name in top])
    assert summary(outside)["trust"]["whole_share"] >= 0.99
    assert [seen.get(name, 0) for name in top] == [near_share(inside[name], points=4) for name in top]
