"""Runs other people's tests where they can reach nothing, and remembers what has been run."""
import functools
import hashlib
import json
import os
import shutil
import subprocess
from collections import namedtuple

import pytest

from harness import BUILD, LIBRARY, need
from steps import ORDINARY_USER, open_folder, public

RESULTS = BUILD / "suites"
SETTINGS = os.environ.get("SUITES_SETTINGS", "").split()
OUT = "/tmp/out"
# The only network is a loopback of its own, and the only writable files are small and in memory.
SANDBOX = ["--unshare-user", "--unshare-net", "--unshare-pid", "--unshare-ipc", "--unshare-uts",
           "--die-with-parent", "--ro-bind", "/", "/", "--dev", "/dev", "--proc", "/proc",
           "--tmpfs", "/run", "--size", str(256 << 20), "--tmpfs", "/dev/shm",
           "--size", str(1 << 30), "--tmpfs", "/tmp", "--size", str(1 << 30), "--tmpfs", "/tmp/dumps",
           "--dir", "/tmp/home", "--chdir", "/tmp/home"]
# Set inside, where the same user's other processes do not count.
LIMITS = ["--nproc=1500", f"--data={4 << 30}", "--nofile=4096", "--core=0:"]
ENVIRONMENT = {"PATH": "/usr/bin:/bin", "HOME": "/tmp/home", "LANG": "C.UTF-8"}
# Where each session is scheduled as a group, `nice` alone counts only within it.
SCRIPT = f"""echo 10 2>/dev/null >/proc/self/autogroup
"$@"; status=$?; ls /tmp/dumps | head -1 >{OUT}/dump; exit $status"""

Run = namedtuple("Run", "status log report")


@functools.cache
def refusal():
    done = subprocess.run([need("bwrap"), *SANDBOX, "true"], user=ORDINARY_USER, cwd="/", text=True,
                          capture_output=True)
    return done.stderr if done.returncode else None


def confined(argv, preloaded, seconds):
    """The status is "hung" after that many seconds. The report is what the command left in OUT/report."""
    if refusal():
        pytest.skip(f"there is no sandbox to run it in: {refusal()}")
    out, library = open_folder(), public(LIBRARY.name)
    settings = [f"LD_PRELOAD={library}", "SELFPROF_OUTPUT=/tmp/dumps", *SETTINGS] if preloaded else []
    argv = ["nice", need("bwrap"), *SANDBOX, "--ro-bind", library.parent, library.parent, "--bind", out, OUT,
            "prlimit", *LIMITS, "sh", "-c", SCRIPT, "sh", "env", "--default-signal", *settings, *argv]
    with open(out / "log", "w") as log:
        os.fchmod(log.fileno(), 0o666)
        try:
            status = subprocess.run(argv, env=ENVIRONMENT, user=ORDINARY_USER, cwd="/", timeout=seconds,
                                    stdin=subprocess.DEVNULL, stdout=log, stderr=log,
                                    start_new_session=True).returncode
        except subprocess.TimeoutExpired:
            status = "hung"
    log, report, dump = (path.read_text(errors="replace") if path.exists() else ""
                         for path in (out / "log", out / "report", out / "dump"))
    shutil.rmtree(out)
    assert status == "hung" or bool(dump) == preloaded, f"the library was to run only if preloaded:\n{log}"
    return Run(status, log, report)


@functools.cache
def fingerprint(*things):
    digest = hashlib.sha256()
    for thing in things:
        digest.update(thing.read_bytes() if hasattr(thing, "read_bytes") else repr(thing).encode())
    return digest.hexdigest()


def this_library():
    return fingerprint(public(LIBRARY.name), *SETTINGS)


def remembered(name, key, compute):
    """What `compute` gave when it last returned under this key, in this run or an earlier one."""
    path = RESULTS / f"{name}.json"
    if path.exists() and (kept := json.loads(path.read_text()))["key"] == key:
        return kept["value"]
    value = compute()
    RESULTS.mkdir(exist_ok=True)
    path.with_suffix(".new").write_text(json.dumps({"key": key, "value": value}))
    path.with_suffix(".new").replace(path)
    return value
