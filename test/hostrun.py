"""Runs a program of test/hosts bare and profiled, and compares. Lines at the top of its source:

  // expect: REGEX = MS     CPU time of the folded stacks that match; or >= MS
  // flags: ...             added to the compiler's command
  // library: FILE FLAGS    the same source, built first as a shared library
  // env: NAME=VALUE        set for the run
  // launcher: ...          the host, given arguments, sets the scene and executes them
  // repeat: N              for races
  // only: MACHINE          as `uname -m` prints it
"""
import platform
import re
import shutil
from pathlib import Path

from harness import CFLAGS, LIBRARY, ROOT, TOOL, folded, milliseconds, run

FOLDER = ROOT / "test/hosts"
REQUIRE_FAILED = 99


def directives(source, key):
    return re.findall(rf"^// {key}: (.*)$", source.read_text(), re.M)


def hosts(machine=platform.machine()):
    return {s.stem: s for s in sorted(FOLDER.glob("[a-z]*.c*")) if directives(s, "only") in ([], [machine])}


def build(source, folder, prefix="", flags=()):
    """`prefix` picks a cross compiler."""
    compiler = [prefix + ("g++" if source.suffix == ".cc" else "gcc"), *CFLAGS, *flags, source]
    for line in directives(source, "library"):
        name, *more = line.split()
        (folder / name).parent.mkdir(exist_ok=True)
        run([*compiler, "-shared", "-fPIC", "-o", name, *more], cwd=folder)
    more = [flag.replace("$ROOT", str(ROOT)) for flag in " ".join(directives(source, "flags")).split()]
    run([*compiler, "-o", source.stem, *more], cwd=folder)
    return folder / source.stem


def check_profile(source, dumps, slack=0.25):
    expectations = [line.rsplit(" ", 2) for line in directives(source, "expect")]
    stacks = folded(dumps) if expectations else []
    for pattern, relation, wanted in expectations:
        got, ms = milliseconds(stacks, pattern), float(wanted)
        good = got >= ms if relation == ">=" else abs(got - ms) <= slack * ms + 10
        assert good, f"{pattern} has {got:.0f} ms, expected {relation} {wanted}"


def compare(source, folder: Path, user=None, settings=None):
    """Asserts that the host's output and status are as they are bare. Returns the run's folder."""
    host = build(source, folder)
    library = shutil.copy(LIBRARY, folder)  # where any user can read them
    shutil.copy(TOOL, folder)
    env = dict(pair.split("=", 1) for pair in directives(source, "env")) | (settings or {})
    launcher = [host] if directives(source, "launcher") else []
    options = {"cwd": folder, "env": env, "user": user, "check": False}
    bare = run([*launcher, host], **options)
    assert bare.returncode != REQUIRE_FAILED, f"the host fails on its own: {bare.stdout}"
    for attempt in range(int((directives(source, "repeat") or [1])[0])):
        dumps = folder / f"run{attempt}"
        preloaded = ["env", f"LD_PRELOAD={library}", f"SELFPROF_OUTPUT={dumps}"]
        profiled = run([*launcher, *preloaded, host], **options)
        assert (profiled.stdout, profiled.returncode) == (bare.stdout, bare.returncode), profiled.stderr
    return dumps
