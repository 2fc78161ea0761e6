"""Asks the machine what it allows. Nothing here uses the product, which so cannot excuse itself."""
import functools
import os
import platform
import subprocess
import sys

import pytest

PERF_EVENT_OPEN = {"x86_64": 298, "aarch64": 241}
SOFTWARE = 1
SOFTWARE_EVENTS = {"task-clock": 1, "page-faults": 2, "context-switches": 3}

# In a process of its own, which may be another user's and which a seccomp filter may kill.
OPEN_AN_EVENT = """
import ctypes, os, struct, sys
number, kind, config, excluded = map(int, sys.argv[1:])
attr = struct.pack("IIQQQQQ16x", kind, 64, config, 1000000, 0, 0, 1 | excluded)
arguments = [ctypes.c_long(value) for value in (0, -1, -1, 0)]
if ctypes.CDLL(None, use_errno=True).syscall(ctypes.c_long(number), attr, *arguments) < 0:
    sys.exit(os.strerror(ctypes.get_errno()))
"""
EXCLUDE_KERNEL, EXCLUDE_HYPERVISOR = 1 << 5, 1 << 6


@functools.cache
def perf_refusal(event="task-clock", kernel=False, user=None):
    """Why the kernel does not open that software event for that user, or None if it does."""
    excluded = EXCLUDE_HYPERVISOR | (0 if kernel else EXCLUDE_KERNEL)
    arguments = PERF_EVENT_OPEN[platform.machine()], SOFTWARE, SOFTWARE_EVENTS[event], excluded
    done = subprocess.run([sys.executable, "-ISc", OPEN_AN_EVENT, *map(str, arguments)], user=user, cwd="/",
                          capture_output=True, text=True)
    assert "Traceback" not in done.stderr, done.stderr
    return done.stderr.strip() or "it is punished with death" if done.returncode else None


def need_perf(event="task-clock", kernel=False, user=None):
    if refusal := perf_refusal(event, kernel, user):
        pytest.skip(f"perf_event_open refuses {event}{' with the kernel' * kernel} here: {refusal}")


def need_root():
    if os.geteuid() != 0:
        pytest.skip("needs root")


def need_setuid(folder):
    with open("/proc/self/status") as status:
        forbidden = "NoNewPrivs:\t1" in status.read()
    if os.geteuid() != 0 or forbidden or os.statvfs(folder).f_flag & os.ST_NOSUID:
        pytest.skip("needs root, and a temporary folder where privileges can be gained")
