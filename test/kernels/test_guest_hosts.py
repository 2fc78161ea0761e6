"""The hosts behave on other kernels as they do bare there, and their profiles are right."""
import pytest

import hostrun
from accounting import summary
from harness import folded, milliseconds, selfprof
from machines import MACHINES

WITH_EVERY_HOST = ["5.10-x86_64", "6.12-x86_64", "5.10-aarch64", "6.1-aarch64", "6.12-aarch64-16k"]
GVISORS = ["gvisor-2022", "gvisor-2024"]
# What CI has time for: on each machine, the hosts that lean on what sets it apart.
QUICK = {
    "5.10-x86_64": "split threads system_time forks exec_self inheritance masked own_sigio own_sandbox "
                   "no_perf daemon signal_loop stops_own_events",
    "6.12-x86_64": "split system_time spawners",
    "5.10-aarch64": "split threads signal_loop",
    "6.1-aarch64": "split system_time odd_frames exceptions own_sandbox inheritance small_altstack",
    "6.12-aarch64-16k": "split threads forks plugins deep tiny_stacks own_altstack crash wild_code",
    "gvisor-2022": "split threads forks waits_after_work",
    "gvisor-2024": "split threads forks exec_self exceptions plugins crash killed masked odd_frames",
}
NOT_UNDER_GVISOR = {
    "inheritance": "gVisor's /proc/self/status has no lines on signals, so the host fails bare",
    "no_tsc": "gVisor has no PR_SET_TSC, so the host fails bare",
    "queue_notice_start": "gVisor refuses an ordinary user a message queue, so the host fails bare",
    "stop_cont": "the host often hangs bare under gVisor",
    "exec_past_libc": "gVisor keeps a timer's signal across an exec: a limit in docs/portability.md",
}
NOT_UNDER_OLD_GVISOR = {"alarm_any_wait": "the host fails bare on the gVisor of 2022"}


def cases(machines):
    return pytest.mark.parametrize("guest, name", [
        pytest.param(machine, name, id=f"{machine}-{name}",
                     marks=[] if name in QUICK[machine].split() else pytest.mark.thorough)
        for machine in machines for name in hostrun.hosts(MACHINES[machine].cpu)], indirect=["guest"])


def notes(guest, dumps):
    return " ".join(summary(*guest.options, dumps)["notes"])


@cases(WITH_EVERY_HOST)
def test_host_is_unharmed_and_profiled(guest, name, tmp_path):
    source = hostrun.hosts(guest.cpu)[name]
    dumps = hostrun.compare(source, tmp_path, "nobody", machine=guest)
    release = guest.shell("uname -r")
    if name == "system_time" and guest.cpu == "aarch64" and release.startswith(b"5.10."):
        assert "System time is not sampled" in notes(guest, dumps)
    elif name == "few_timers" and release.startswith((b"5.10.", b"6.1.")):
        # With locked memory left for io_uring, most of its threads have neither a timer nor an event.
        assert "task-clock was not sampled on some threads (locked memory" in notes(guest, dumps)
    else:
        # An emulated CPU is slow, so each short burn overshoots by more.
        hostrun.check_profile(source, dumps, 0.35, guest.options)


@pytest.mark.parametrize("guest, used",
                         [("5.10-x86_64", False), ("6.12-x86_64", True), ("6.12-aarch64-16k", True)],
                         indirect=["guest"])
@pytest.mark.parametrize("name", ["own_sigtrap", "fatal_sigtrap"])
def test_sigtrap_is_used_only_where_it_is_sound(guest, used, name, tmp_path):
    dumps = hostrun.compare(hostrun.hosts()[name], tmp_path, "nobody", {"SELFPROF_SIGNAL": "TRAP"}, guest)
    assert ("come by SIGTRAP" in selfprof("report", "--trust", *guest.options, dumps).stdout) == used


@cases(GVISORS)
def test_host_is_unharmed_under_gvisor_and_its_profile_says_it_is_rough(guest, name, tmp_path, request):
    """gVisor's CPU clocks advance 10 ms at a time, and with the real machine's load. So a host does not know
    what it used, and only the places where it worked for long can be looked for."""
    source = hostrun.hosts(guest.cpu)[name]
    if name in NOT_UNDER_GVISOR:
        pytest.skip(NOT_UNDER_GVISOR[name])
    if name in NOT_UNDER_OLD_GVISOR and request.node.callspec.params["guest"] == "gvisor-2022":
        pytest.skip(NOT_UNDER_OLD_GVISOR[name])
    dumps = hostrun.compare(source, tmp_path, "nobody", {"HOST_BURNS_BY_WALL": "1"}, guest)
    assert "under gVisor" in notes(guest, dumps)
    stacks = folded(dumps)
    for pattern, _, ms in (line.rsplit(" ", 2) for line in hostrun.directives(source, "expect")):
        least = float(ms.split("..")[0])
        # The late signal charges the sleeper's 40 microseconds of work to the sleep after it.
        if least >= 200 and name not in ("system_time", "sleeper") and not hostrun.directives(source, "fine"):
            assert milliseconds(stacks, pattern) >= least / 4, pattern
