"""Runs a program of test/hosts bare and profiled, and compares. Lines at the top of its source:

  // expect: REGEX = MS     CPU time of the folded stacks that match; or >= MS, or = MS..MS. Required
  // flags: ...             added to the compiler's command
  // library: FILE FLAGS    the same source, built first as a shared library
  // env: NAME=VALUE        set for the run
  // launcher: ...          the host, given arguments, sets the scene and executes them
  // repeat: N              for races
  // only: MACHINE          as `uname -m` prints it
  // ticks: WHY             some of its time is sampled on the kernel's tick even where perf events open
  // fine: WHY              its work is finer than the tick, which then gives only a rough profile
  // no wall: WHY           it is not run with `wall`
"""
import functools
import platform
import re
import shutil
from pathlib import Path

from harness import (CFLAGS, HEAP_LIBRARY, LIBRARY, ROOT, TOOL, USUAL_SETTINGS, folded, milliseconds, run,
                     scratch_folder)
from tolerance import between, near

FOLDER = ROOT / "test/hosts"
REQUIRE_FAILED = 99
# Of a host that is finer than the tick, ticks must find at least this share.
ROUGHLY = 0.1


class ThisMachine:
    """Where hosts run. Another kind has the same four members."""
    prefix = ""  # of the compiler's name
    most_repeats = 1000
    run = staticmethod(run)

    def __init__(self, library=LIBRARY):
        self.library = library

    def install(self, folder):
        """Puts the product where any user can read it, and returns the library's path."""
        shutil.copy(TOOL, folder)
        return shutil.copy(self.library, folder)


HERE, WITH_HEAP = ThisMachine(), ThisMachine(HEAP_LIBRARY)


def directives(source, key):
    return re.findall(rf"^// {key}: (.*)$", source.read_text(), re.M)


def environment(source):
    return dict(pair.split("=", 1) for pair in directives(source, "env"))


def hosts(machine=platform.machine()):
    return {s.stem: s for s in sorted(FOLDER.glob("[a-z]*.c*")) if directives(s, "only") in ([], [machine])}


@functools.cache
def compiled(source, prefix, flags):
    folder = scratch_folder()
    compiler = [prefix + ("g++" if source.suffix == ".cc" else "gcc"), *CFLAGS, *flags, source]
    for line in directives(source, "library"):
        name, *more = line.split()
        (folder / name).parent.mkdir(exist_ok=True)
        run([*compiler, "-shared", "-fPIC", "-o", name, *more], cwd=folder)
    more = [flag.replace("$ROOT", str(ROOT)) for flag in " ".join(directives(source, "flags")).split()]
    run([*compiler, "-o", source.stem, *more], cwd=folder)
    return folder


def build(source, folder, prefix="", flags=()):
    """Puts the host and its libraries in the folder. `prefix` picks a cross compiler."""
    for made in compiled(source, prefix, tuple(flags)).iterdir():
        (shutil.copytree if made.is_dir() else shutil.copy)(made, folder / made.name)
    return folder / source.stem


def check_profile(source, dumps, slack=None, options=(), ticks=False):
    """`ticks` says that there were no perf events. `slack` is a share that replaces the usual allowance,
    for an emulator; `options` go to the command."""
    expectations = [line.rsplit(" ", 2) for line in directives(source, "expect")]
    assert expectations, f"{source.name} does not say what its profile must hold"
    stacks = folded(*options, dumps)
    found = [(pattern, relation, [float(end) for end in ms.split("..")], milliseconds(stacks, pattern))
             for pattern, relation, ms in expectations]
    if ticks and directives(source, "fine"):
        assert sum(got for *_, got in found) >= ROUGHLY * sum(ends[0] for *_, ends, _ in found), found
        return
    ticks = ticks or bool(directives(source, "ticks"))
    for pattern, relation, ends, got in found:
        is_range = relation == ">=" or len(ends) == 2
        wanted = between(*ends) if is_range else near(ends[0], ticks)
        if slack is None:
            good = got == wanted
        elif is_range:
            good = wanted.outer[0] <= got <= wanted.outer[1]
        else:
            good = abs(got - ends[0]) <= slack * ends[0] + 10
        assert good, f"{pattern} has {got:.0f} ms, expected {wanted}"


_bare_endings = {}


def compare(source, folder: Path, user=None, settings=None, machine=HERE):
    """Asserts that the host's output and status are as they are bare. Returns the run's folder."""
    host, library = build(source, folder, machine.prefix), machine.install(folder)
    launcher = [host] if directives(source, "launcher") else []
    given = USUAL_SETTINGS | environment(source) | (settings or {})
    options = {"cwd": folder, "env": given, "user": user, "check": False}
    if (key := (source, user, machine)) not in _bare_endings:
        _bare_endings[key] = machine.run([*launcher, "env", "HOST_IN_HASTE=1", host], **options)
    bare = _bare_endings[key]
    assert bare.returncode != REQUIRE_FAILED, f"the host fails on its own: {bare.stdout}"
    for attempt in range(min(int((directives(source, "repeat") or [1])[0]), machine.most_repeats)):
        dumps = folder / f"run{attempt}"
        preloaded = ["env", f"LD_PRELOAD={library}", f"SELFPROF_OUTPUT={dumps}"]
        profiled = machine.run([*launcher, *preloaded, host], **options)
        endings = [(done.returncode, done.stdout) for done in (bare, profiled)]
        assert endings[0] == endings[1], f"bare and profiled: {endings}\n{profiled.stderr}"
    return dumps
