"""Hardware events, on qemu's PMU. Its cycle counter advances once for each nanosecond of the guest's time."""
import re

import pytest

from accounting import summary
from harness import CFLAGS, ROOT, folded, preload, run, total

ONE_KIND, TWO_KINDS = ["6.1-aarch64"], ["6.1-two-pmus", "6.12-two-pmus"]
CYCLES = {"on_first": 300e6, "on_last": 100e6}


def on(machines):
    return pytest.mark.parametrize("guest", machines, indirect=True)


def about(value, share=0.06):
    return pytest.approx(value, rel=share)


def build(guest, folder):
    run([guest.prefix + "gcc", *CFLAGS, ROOT / "test/kernels/both_cores.c", "-o", folder / "both_cores",
         guest.options[-1] / guest.library.lstrip("/"), "-Wl,-rpath,/opt"])
    return folder / "both_cores"


def profile(guest, folder, **settings):
    """Returns the run's summary and its stacks."""
    dumps = folder / "run"
    env = preload(dumps, **settings) | {"LD_PRELOAD": guest.library}
    guest.run([build(guest, folder)], folder, env, "nobody")
    return summary(*guest.options, dumps), folded(*guest.options, dumps)


def parts(stacks):
    return {name: total(stacks, f"main;{name};") for name in CYCLES}


@on(ONE_KIND + TWO_KINDS)
@pytest.mark.parametrize("events", ["cycles", "r11/period=3000017/", "cycles,task-clock/freq=100/"])
def test_cycles_are_sampled_on_every_kind_of_core(guest, events, tmp_path):
    read, stacks = profile(guest, tmp_path, events=events)
    assert parts(stacks) == about(CYCLES)
    assert read["notes"] == []


@on(TWO_KINDS)
def test_an_event_of_one_kind_of_core_says_so(guest, tmp_path):
    read, stacks = profile(guest, tmp_path, events="armv8_cortex_a57/cpu_cycles,period=3000017/")
    assert total(stacks, "on_last") == about(CYCLES["on_last"])
    assert total(stacks, "on_first;.*burn") == 0
    assert any("only while threads ran on the cores of armv8_cortex_a57" in note for note in read["notes"])


@on(ONE_KIND + TWO_KINDS)
@pytest.mark.parametrize("counters", ["cycles", "{task-clock,cycles}"])
def test_counters_add_up_every_kind_of_core(guest, counters, tmp_path):
    # The count leaves out the kernel, whose delivery of samples is so kept small.
    read, _ = profile(guest, tmp_path, counters=counters, freq=100)
    assert [counter["name"] for counter in read["counters"]] == counters.strip("{}").split(",")
    for counter in read["counters"]:
        assert counter["total"] == about(sum(CYCLES.values())), counter
        assert counter["running_ns"] == about(counter["enabled_ns"], 0.01), counter


@on(ONE_KIND + TWO_KINDS)
@pytest.mark.parametrize("names", ["cycles", "{cycles,dummy}"])
def test_the_api_counts_and_signals_on_every_kind_of_core(guest, names, tmp_path):
    lines = guest.run([build(guest, tmp_path), names], tmp_path, user="nobody").stdout.splitlines()
    assert [list(map(int, line.split())) for line in lines] == [
        about([cycles, cycles, cycles / 2000003]) for cycles in CYCLES.values()]


@on(["6.1-aarch64", "6.12-two-pmus"])
@pytest.mark.parametrize("event", ["cycles", "r11"], ids=["known-in-advance", "found-out"])
def test_a_period_shorter_than_the_handler_is_raised(guest, event, tmp_path):
    """The program works until its clock says so, so it would end even if it starved: the shares tell."""
    read, stacks = profile(guest, tmp_path, events=event, period=100)
    assert any(re.search(f"period of {event} was.* raised", note) for note in read["notes"]), read["notes"]
    assert read["trust"]["cost_ns"] < read["trust"]["used_cpu_ns"] / 3
    # The period is raised only while the handler takes a third, and the kernel's delivery takes as much.
    assert total(stacks, "on_last") > CYCLES["on_last"] / 4
