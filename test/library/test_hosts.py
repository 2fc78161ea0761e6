"""Awkward programs behave as they do bare, and their profiles are right.

Each runs with each source, as an ordinary user and as root. `make test` leaves out most of that matrix, and
`make test-hosts` runs it all."""
import os
import tempfile
from pathlib import Path

import pytest

import hostrun
from accounting import summary
from harness import folded, milliseconds
from probes import need_perf, need_root, perf_refusal
from steps import ORDINARY_USER
from tolerance import near_share

HOSTS = hostrun.hosts()
SOURCES = {"perf": {}, "tick": {"SELFPROF_SOURCE": "timer"}, "wall": {"SELFPROF_EVENTS": "wall"},
           "heap": {"SELFPROF_HEAP_PERIOD": "1K"}, "trap": {"SELFPROF_SIGNAL": "TRAP"}}
QUICK = {
    ("perf", "user"): HOSTS,
    ("perf", "root"): ["daemon", "sleeper", "system_time"],
    ("tick", "user"): ["split", "threads", "system_time", "inheritance"],
    ("wall", "user"): ["forks", "main_leaves", "signal_loop"],
    ("trap", "user"): ["own_sigtrap", "fatal_sigtrap", "traces_child", "split", "masked", "every_signal"],
    ("heap", "user"): ["forks", "exceptions", "locked_allocator", "notifications", "tiny_stacks"],
}


@pytest.fixture
def folder():
    """One that any user can reach, unlike pytest's."""
    with tempfile.TemporaryDirectory() as path:
        os.chmod(path, 0o777)
        yield Path(path)


def check(name, folder, settings, user=None):
    host = HOSTS[name]
    dumps = hostrun.compare(host, folder, user, settings,
                            hostrun.WITH_HEAP if "SELFPROF_HEAP_PERIOD" in settings else hostrun.HERE)
    ticks = settings.get("SELFPROF_SOURCE") == "timer" or bool(perf_refusal(user=user))
    options = ["--event", "task-clock"] if "SELFPROF_EVENTS" in settings else []
    if not hostrun.directives(host, "ticks"):
        assert ("timer" if ticks else "perf") in [event["source"] for event in summary(dumps)["events"]]
    hostrun.check_profile(host, dumps, options=options, ticks=ticks)


@pytest.mark.parametrize("name, source, who", [
    pytest.param(name, source, who, marks=[] if name in QUICK.get((source, who), ()) else pytest.mark.matrix)
    for name in HOSTS for who in ("user", "root") for source in SOURCES
    if not (source == "wall" and hostrun.directives(HOSTS[name], "no wall"))
    and (who == "user" or source not in ("heap", "trap"))])
def test_host_is_unharmed_and_profiled(name, source, who, folder):
    if who == "root":
        need_root()
    check(name, folder, SOURCES[source], None if who == "root" else ORDINARY_USER)


@pytest.mark.parametrize("name, settings", [
    *((name, {"SELFPROF_WITHOUT": "find-object,remove-on-exec"})
      for name in ("plugins", "loader_storm", "exceptions", "wild_code", "exec_clean", "inheritance")),
    *((name, {"SELFPROF_UNWIND": "libunwind"}) for name in ("odd_frames", "plugins", "close_all")),
    *((name, {"SELFPROF_SIGNAL": signal})
      for signal in ("SIGPROF", "RTMIN+3") for name in ("masked", "every_signal")),
    ("forks", {"SELFPROF_EVENTS": "task-clock,wall"}),
], ids=lambda value: value if isinstance(value, str) else "".join(value.values()))
def test_host_is_unharmed_and_profiled_with_other_settings(name, settings, folder):
    if name not in HOSTS:
        pytest.skip("this host is for another CPU")
    check(name, folder, settings)


@pytest.mark.parametrize("source", ["perf", "tick"])
def test_shares_are_right_to_a_point_and_a_half_and_the_total_to_three(source, folder):
    if source == "perf":
        need_perf()
    stacks = folded(hostrun.compare(HOSTS["split"], folder, settings=SOURCES[source]))
    parts = [milliseconds(stacks, f"main;{name};burn") for name in ("large", "medium", "small")]
    assert sum(parts) / 1000 == near_share(1, points=3)
    assert [part / sum(parts) for part in parts] == [near_share(true, 1.5) for true in (0.6, 0.3, 0.1)]
