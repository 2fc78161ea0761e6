"""Limits that only a guest can have: a throttled rate of samples, and locked memory that io_uring shares."""
import pytest

import hostrun
from accounting import summary
from harness import ROOT, folded, milliseconds, preload, total

RATE_LIMIT = "/proc/sys/kernel/perf_event_max_sample_rate"
SHARE_LIMIT = "/proc/sys/kernel/perf_cpu_time_max_percent"
IO_URING_HOST = ROOT / "test/kernels/io_uring_memory.c"


def limit_rate(rate):
    """The kernel takes a new rate only while it is free to lower that itself."""
    return f"echo 25 >{SHARE_LIMIT}; echo {rate} >{RATE_LIMIT}; echo 0 >{SHARE_LIMIT}"


@pytest.fixture
def throttled(guest):
    """Runs the host `split`, which works for a second, under a limit that comes in after some time."""
    def profile(folder, rate, after=0, **settings):
        host, dumps = hostrun.build(hostrun.hosts()["split"], folder, guest.prefix), folder / "run"
        variables = " ".join(f"{name}={value}" for name, value in
                             (preload(dumps, **settings) | {"LD_PRELOAD": guest.library}).items())
        lower = f"(sleep {after}; {limit_rate(rate)}) &" if after else f"{limit_rate(rate)};"
        guest.run(["sh", "-ec", f"{lower} {variables} {host}; wait"], folder)
        return summary(*guest.options, dumps), folded(*guest.options, dumps)

    yield profile
    guest.shell(limit_rate(100000))


@pytest.mark.parametrize("guest", ["5.10-x86_64", "6.12-x86_64", "5.10-aarch64"], indirect=True)
@pytest.mark.parametrize("freq, rate, after", [(10000, 2000, 0), (1000, 500, 0), (5000, 1000, 0.1)])
def test_a_throttled_clock_is_noticed_and_its_total_stays_true(throttled, freq, rate, after, tmp_path, guest):
    read, stacks = throttled(tmp_path, rate, after, freq=freq)
    assert any("perf_event_max_sample_rate" in note for note in read["notes"]), read["notes"]
    if not any("System time is not sampled" in note for note in read["notes"]):
        assert total(stacks) == pytest.approx(read["trust"]["used_cpu_ns"], rel=0.03)
    assert [milliseconds(stacks, f"main;{name};") for name in ("large", "medium", "small")] == pytest.approx(
        [600, 300, 100], abs=45)


@pytest.mark.parametrize("guest", ["6.1-aarch64"], indirect=True)
@pytest.mark.parametrize("settings", [{"period": 100003}, {"freq": 5000}], ids=["period", "frequency"])
def test_a_throttled_hardware_event_is_slowed_to_what_the_kernel_allows(throttled, settings, tmp_path, guest):
    read, stacks = throttled(tmp_path, 1000, events="cycles", **settings)
    assert any("perf_event_max_sample_rate" in note for note in read["notes"]), read["notes"]
    assert total(stacks) == pytest.approx(1e9, rel=0.06)


@pytest.mark.parametrize("guest", ["5.10-x86_64", "6.1-aarch64", "6.12-x86_64"], indirect=True)
def test_io_uring_gets_the_locked_memory_that_it_gets_bare(guest, tmp_path):
    host = hostrun.build(IO_URING_HOST, tmp_path, guest.prefix)
    preloaded = [f"LD_PRELOAD={guest.library}", f"SELFPROF_OUTPUT={tmp_path}/run"]
    # The kernel frees a ring some time after its process has gone.
    bare, profiled = (guest.run([host, "env", *variables, "sh", "-c", f"sleep 1; exec {host}"], tmp_path,
                                user="nobody").stdout for variables in ([], preloaded))
    assert "half: 1" in bare
    assert profiled == bare
    hostrun.check_profile(IO_URING_HOST, tmp_path / "run", 0.25, guest.options)
