"""The library tries a host's seccomp filter on a list of its own system calls. That list must be whole."""
import re
from pathlib import Path

from harness import ROOT, compile_program, preload, run

AT_START = "only as the profiler starts, before the host can install a filter"
# Calls that are in none of the lists: by file, the calls (or all of them) and why.
EXEMPT = {
    "common/base/log.c": ("ioctl", AT_START),
    "common/event/cores.c": (".*", AT_START),
    "common/event/explain.c": (".*", AT_START),
    "common/event/kernel_files.c": (".*", AT_START),
    "common/event/vendor.c": (".*", AT_START),
    "common/dump/room.c": ("statfs", "only for sealing"),
    "common/dump/snapshot.c": (".*", "when the host calls selfprof_snapshot, or has no filter"),
    "preload/lifecycle/adopt.c": ("getdents64", AT_START),
    "preload/lifecycle/parking.c": ("getdents64", "only for sealing"),
    "preload/lifecycle/sandbox.c": ("clone|wait4|exit_group", AT_START),
    "preload/lifecycle/sealing.c": (".*", "not once the host has a filter"),
    "preload/sources/service.c": ("tgkill", "not once the host has a filter"),
}


def calls_by_file():
    """The overrides and the API are left out: what they call beyond the rest, the host has asked for."""
    files = [path for top in ("common", "preload") for path in (ROOT / top).rglob("*.[ch]")
             if not any(path.is_relative_to(ROOT / "preload" / part) for part in ("overrides", "api"))]
    call = re.compile(r"(?<![\w.])(?<!define )sys\((\w+)[,)]")
    return {str(path.relative_to(ROOT)): set(call.findall(path.read_text()))
            for path in files}


def test_each_call_in_the_source_is_listed_or_has_a_reason_not_to_be():
    listed = set(re.findall(r"\{SYS_(\w+),", (ROOT / "preload/lifecycle/sandbox.c").read_text()))
    calls = calls_by_file()
    assert "write" in calls["common/base/log.c"] and set(EXEMPT) <= set(calls)
    assert [f"{path}: {call}" for path in calls for call in calls[path] - listed
            if not re.fullmatch(EXEMPT.get(path, [""])[0], call)] == []


def test_a_filter_against_any_one_of_those_calls_ends_no_host_that_it_would_not_end_bare(tmp_path):
    program = compile_program("programs/forbidder.c", tmp_path)
    macros = run(["gcc", "-E", "-dM", "-include", "sys/syscall.h", "-x", "c", Path("/dev/null")]).stdout
    numbers = dict(re.findall(r"#define __NR(?:3264)?_(\w+) (\d+)", macros))
    calls = sorted(set().union(*calls_by_file().values()) & set(numbers))
    harmless = [call for call in calls if run([program, numbers[call]], check=False).returncode == 0]
    settings = preload(tmp_path / "run", events="wall", keep="16K", freq=5000, log="info",
                       counters="page-faults", counter_interval="10ms")
    assert len(harmless) > 30
    assert [call for call in harmless
            if run([program, numbers[call]], env=settings, check=False).returncode] == []
