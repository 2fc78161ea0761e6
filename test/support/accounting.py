"""Holds a profile against what the kernel says that its processes used."""
import json
import os
import re
from pathlib import Path

from harness import folded, preload, selfprof, total
from workloads import measure

BROKEN = r"^\[(incomplete|cut|not seen)\]"


def summary(*inputs, **options):
    return json.loads(selfprof("info", "--json", *inputs, **options).stdout)


def whole_share(stacks):
    return 1 - total(stacks, BROKEN) / total(stacks)


def run_as_bare(argv, profile, env=None, cwd=None, timeout=300):
    """Runs a command bare and then profiled, checks that both end alike, and returns the second outcome."""
    bare = measure(argv, env, cwd, timeout)
    assert bare.status == 0 and bare.stdout, f"it fails on its own: {bare}"
    profiled = measure(argv, preload(profile) | (env or {}), cwd, timeout)
    assert (profiled.status, profiled.stderr) == (bare.status, bare.stderr)
    assert profiled.stdout == bare.stdout
    return profiled


def check_cpu_time(profile, outcome, least=0.85, most=1.10):
    """Checks the share of the outcome's CPU time that is in the profile, and returns the stacks."""
    stacks = folded(profile)
    share = total(stacks) / 1e9 / outcome.cpu_s
    print(f"{share:.1%} of {outcome.cpu_s:.2f} s in the profile; {whole_share(stacks):.1%} in whole stacks")
    assert least <= share <= most, selfprof("report", profile).stdout
    return stacks


def footprint(pid):
    """What a running process holds. Its memory includes the pages of files that it has mapped."""
    process = Path(f"/proc/{pid}")
    status = dict(re.findall(r"(\w+):\s*(\d+)", (process / "status").read_text()))
    timers = process / "timers"  # not in every kernel
    return {"memory_kb": int(status["VmRSS"]), "address_space_kb": int(status["VmSize"]),
            "threads": int(status["Threads"]), "descriptors": len(os.listdir(process / "fd")),
            "mappings": (process / "maps").read_text().count("\n"),
            "timers": timers.read_text().count("ClockID") if timers.exists() else 0}
