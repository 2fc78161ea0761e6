"""Builds programs, runs them under the library, and reads the profile back through the command."""
import functools
import os
import re
import shutil
import signal
import subprocess
import tempfile
from pathlib import Path

import pytest

ROOT = Path(__file__).resolve().parents[2]
BUILD = Path(os.environ.get("SELFPROF_TEST_BUILD", ROOT / "build"))
HEAP_LIBRARY = BUILD / "libselfprof-heap.so"
# `make test-programs WITH_HEAP=1`, and likewise for the soak.
LIBRARY = HEAP_LIBRARY if os.environ.get("WITH_HEAP") else BUILD / "libselfprof.so"
# `WITH_TRAP=1`: those, and the hosts on other kernels.
USUAL_SETTINGS = {"SELFPROF_SIGNAL": "TRAP"} if os.environ.get("WITH_TRAP") else {}
TOOL = BUILD / "selfprof"
CFLAGS = ["-O2", "-g", "-pthread", "-D_GNU_SOURCE", "-fomit-frame-pointer", "-fno-optimize-sibling-calls",
          f"-I{ROOT}/include", f"-I{ROOT}/test/hosts"]
LINK_LIBRARY = [f"-L{BUILD}", "-lselfprof", f"-Wl,-rpath,{BUILD}"]


def need(program):
    """The program's path; skips the test where it is not installed."""
    found = shutil.which(program, path=f"/usr/bin:/usr/sbin:{os.environ['PATH']}")
    return found or pytest.skip(f"{program} is not installed")


@functools.cache
def _scratch():
    return tempfile.TemporaryDirectory(prefix="selfprof-tests-")


def scratch_folder():
    """A new one that lasts until the tests end."""
    return Path(tempfile.mkdtemp(dir=_scratch().name))


def clean_environment():
    return {k: v for k, v in os.environ.items()
            if not k.startswith("SELFPROF_") and k not in ("LD_PRELOAD", "DEBUGINFOD_URLS")} | USUAL_SETTINGS


def run(argv, env=None, timeout=120, check=True, stdin_text=None, **options):
    """Runs a command in its own process group, which is ended if it outlasts `timeout`."""
    options = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE,
               "stdin": subprocess.DEVNULL if stdin_text is None else subprocess.PIPE, **options}
    environment = clean_environment() | {k: str(v) for k, v in (env or {}).items()}
    with subprocess.Popen([str(word) for word in argv], env=environment, start_new_session=True, text=True,
                          errors="surrogateescape", **options) as child:
        try:
            out, err = child.communicate(stdin_text, timeout=timeout)
        except subprocess.TimeoutExpired:
            os.killpg(child.pid, signal.SIGKILL)
            pytest.fail(f"{argv} hung")
    assert not check or child.returncode == 0, f"{argv} gave {child.returncode}:\n{out}{err}"
    return subprocess.CompletedProcess(argv, child.returncode, out, err)


def compile_program(source, folder, *flags, name=None):
    """Compiles a C or C++ file, named from test/, without frame pointers."""
    source = ROOT / "test" / source
    program = Path(folder) / (name or source.stem)
    run(["g++" if source.suffix == ".cc" else "gcc", *CFLAGS, source, "-o", program, *flags], cwd=folder)
    return program


def preload(folder, **settings):
    """The environment of a bare preload run; preload(f, freq=100) sets SELFPROF_FREQ."""
    return {"LD_PRELOAD": LIBRARY, "SELFPROF_OUTPUT": folder,
            **{f"SELFPROF_{name.upper()}": value for name, value in settings.items()}}


def selfprof(*arguments, **options):
    return run([TOOL, *arguments], **options)


def folded(*arguments, value="weight"):
    """(stack, value) pairs of the folded export."""
    text = selfprof("export", "--format", "folded", "--value", value, *arguments).stdout
    return [(stack, int(n)) for stack, n in (line.rsplit(" ", 1) for line in text.split("\n") if line)]


def total(stacks, pattern=""):
    return sum(n for stack, n in stacks if re.search(pattern, stack))


def milliseconds_by_leaf(stacks, markers):
    """A leaf that starts as one of `markers` does, such as "blocked|kernel", counts as its caller."""
    sums = {}
    for stack, weight in stacks:
        leaf = re.sub(rf";\[({markers}).*", "", stack).split(";")[-1]
        sums[leaf] = sums.get(leaf, 0) + weight / 1e6
    return sums


def milliseconds(stacks, pattern=""):
    return total(stacks, pattern) / 1e6
