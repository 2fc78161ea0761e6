"""Runs the hosts, each in a clean environment and a scratch folder, with a time limit."""
import contextlib
import os
import shutil
import signal
import subprocess
import tempfile
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]
BUILD = Path(os.environ.get("SELFPROF_TEST_BUILD", ROOT / "build"))
HOSTS = BUILD / "bench"
LIBRARY = BUILD / "libselfprof.so"
TOOL = BUILD / "selfprof"
PATH = f"/usr/bin:/bin:/usr/sbin:{os.environ.get('PATH', '')}"
TIME_LIMIT = 120.0

Figures = dict[str, float]


class Failed(Exception):
    """A command gave an error."""


class TimedOut(Failed):
    """A command outlasted its limit, and was ended."""


class Missing(Exception):
    """This machine lacks what a section needs."""


@dataclass(frozen=True)
class Command:
    argv: Sequence[object]
    env: dict[str, str] = field(default_factory=dict)


def need(program: str) -> str:
    found = shutil.which(program, path=PATH)
    if not found:
        raise Missing(f"{program} is not installed")
    return found


@contextlib.contextmanager
def scratch() -> Iterator[Path]:
    with tempfile.TemporaryDirectory(prefix="selfprof-bench-") as folder:
        yield Path(folder)


@contextlib.contextmanager
def started(command: Command, folder: Path | None = None) -> Iterator["subprocess.Popen[str]"]:
    """The command's process group does not outlive the block."""
    with subprocess.Popen([str(word) for word in command.argv], cwd=folder, start_new_session=True,
                          env={"PATH": PATH, "LC_ALL": "C", **command.env}, text=True, errors="replace",
                          stdin=subprocess.DEVNULL, stdout=subprocess.PIPE, stderr=subprocess.PIPE) as child:
        try:
            yield child
        finally:
            if child.returncode is None:
                os.killpg(child.pid, signal.SIGKILL)


def finish(child: "subprocess.Popen[str]", limit: float = TIME_LIMIT) -> str:
    try:
        out, err = child.communicate(timeout=limit)
    except subprocess.TimeoutExpired:
        raise TimedOut(f"{child.args!r} took over {limit:g} s") from None
    if child.returncode:
        raise Failed(f"{child.args!r} gave {child.returncode}: {(out + err).strip()[-1000:]}")
    return out


def run(command: Command, folder: Path | None = None, limit: float = TIME_LIMIT) -> str:
    with started(command, folder) as child:
        return finish(child, limit)


def output(*argv: object) -> str:
    return run(Command(argv))


def figures(command: Command, folder: Path | None = None, limit: float = TIME_LIMIT) -> Figures:
    lines = run(command, folder, limit).splitlines()
    return {name: float(value) for name, value in map(str.split, lines)}


def launch(commands: Sequence[Command], folder: Path, count: int = 1, limit: float = TIME_LIMIT,
           may_fail: bool = False) -> list[Figures]:
    """Times the commands from C, interleaved: `ns` and `peak_kb` for each."""
    words: list[object] = []
    for command in commands:
        words += [":::", *(f"{name}={value}" for name, value in command.env.items()),
                  need(str(command.argv[0])), *command.argv[1:]]
    found = figures(Command([HOSTS / "launch", count, *words[1:]]), folder, limit)
    for index, command in enumerate(commands):
        if found[f"failures_{index}"] > (count // 4 if may_fail else 0):
            raise Failed(f"{command} failed")
    return [{name: found[f"{name}_{index}"] for name in ("ns", "peak_kb")} for index in range(len(commands))]
