"""Runs programs under the heap library, and sums their bytes by function."""
import functools
import glob
import re

import pytest

from harness import HEAP_LIBRARY, compile_program, folded, preload, run, scratch_folder, total

MB = 10**6


@functools.cache
def memory():
    return compile_program("programs/memory.c", scratch_folder(), "-lm")


def allocator(name):
    """The library's path, or "" for libc's own."""
    found = glob.glob(f"/usr/lib/*/lib{name}.so.[0-9]") if name != "glibc" else [""]
    return found[0] if found else pytest.skip(f"{name} is not installed")


def with_heap(folder, after="", **settings):
    return preload(folder, **settings) | {"LD_PRELOAD": f"{HEAP_LIBRARY} {after}".strip()}


def play(scene, folder, after="", **settings):
    done = run([memory(), scene], env=with_heap(folder, after, **settings), check=scene != "killed")
    assert done.stderr == ""
    return folder


def bytes_under(event, names, *arguments):
    stacks = folded("--event", f"heap-{event}", *arguments)
    return [total(stacks, rf"(^|;){re.escape(name)}(;|$)") for name in names.split()]


def about(megabytes, period=512 * 1024):
    """Within six standard deviations of sampling."""
    return pytest.approx(megabytes * MB, abs=6 * (megabytes * MB * period) ** 0.5)
