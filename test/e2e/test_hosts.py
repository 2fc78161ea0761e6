"""Awkward programs behave as they do bare, and their profiles are right."""
import os
import tempfile
from pathlib import Path

import pytest

import hostrun

HOSTS = hostrun.hosts()


@pytest.fixture
def folder():
    """One that any user can reach, unlike pytest's."""
    with tempfile.TemporaryDirectory() as path:
        os.chmod(path, 0o777)
        yield Path(path)


@pytest.mark.parametrize("name", HOSTS)
def test_host_is_unharmed_and_profiled_as_an_ordinary_user(name, folder):
    user = "nobody" if os.geteuid() == 0 else None
    hostrun.check_profile(HOSTS[name], hostrun.compare(HOSTS[name], folder, user))


@pytest.mark.parametrize("name", ["daemon", "sleeper", "system_time"])
def test_host_is_unharmed_and_profiled_as_root(name, folder):
    if os.geteuid() != 0:
        pytest.skip("needs root")
    hostrun.check_profile(HOSTS[name], hostrun.compare(HOSTS[name], folder))


@pytest.mark.parametrize("name, settings", [
    *((name, {"SELFPROF_WITHOUT": "find-object,remove-on-exec"})
      for name in ("plugins", "loader_storm", "exceptions", "wild_code", "exec_clean", "inheritance")),
    *((name, {"SELFPROF_SOURCE": "timer"}) for name in ("split", "threads", "system_time", "inheritance")),
    *((name, {"SELFPROF_UNWIND": "libunwind"}) for name in ("odd_frames", "plugins", "close_all")),
    *((name, {"SELFPROF_SIGNAL": signal})
      for signal in ("SIGPROF", "RTMIN+3") for name in ("masked", "every_signal")),
    *((name, {"SELFPROF_EVENTS": "task-clock,wall"}) for name in ("forks", "main_leaves", "signal_loop")),
], ids=lambda value: value if isinstance(value, str) else "".join(value.values()))
def test_host_is_unharmed_and_profiled_with_other_settings(name, settings, folder):
    hostrun.check_profile(HOSTS[name], hostrun.compare(HOSTS[name], folder, settings=settings))
