"""The event API as a program meets it, and `selfprof list`."""
import json
import os
import platform
import re

import pytest

from harness import BUILD, LIBRARY, LINK_LIBRARY, ROOT, TOOL, need, run, selfprof
from probes import need_perf

SKYLAKE = {"LIBPFM_FORCE_PMU": "skl"}
on_x86 = pytest.mark.skipif(platform.machine() != "x86_64", reason="libpfm4 has Intel's tables only on x86")


def listed(*names, **options):
    events = json.loads(selfprof("list", "--json", *names, **options).stdout)["events"]
    return {event["name"]: event for event in events}


@pytest.fixture
def perf():
    need_perf()


def test_the_overflow_limit_example_gets_three_signals(perf):
    assert run([BUILD / "examples/overflow_limit"]).stdout == "3 overflows, the last with POLL_HUP\n"


def test_the_which_event_example_names_each_in_turn(perf):
    assert run([BUILD / "examples/which_event"]).stdout == "task-clock fired\npage-faults fired\n"


def test_the_rings_example_gets_the_first_and_the_last_fault(perf):
    forward, overwrite = run([BUILD / "examples/rings"]).stdout.splitlines()
    assert forward.startswith("forward ring: begins at page 0,")
    assert overwrite == "overwrite ring: begins at page 3999, 0 lost"


@pytest.mark.parametrize("compiler, language, standard", [
    ("gcc", "c", "c99"), ("gcc", "c", "gnu11"), ("g++", "c++", "c++11"), ("g++", "c++", "c++20")])
def test_the_header_is_clean_in_c_and_cxx(perf, tmp_path, compiler, language, standard):
    run([need(compiler), "-x", language, f"-std={standard}", "-Wall", "-Wextra", "-Wpedantic", "-Werror",
         f"-I{ROOT}/include", ROOT / "test/programs/event_header.c", "-o", tmp_path / "user", *LINK_LIBRARY])
    run([tmp_path / "user"], cwd=tmp_path)
    assert os.listdir(tmp_path) == ["user"]


def test_every_declared_function_is_exported_with_a_version_and_documented():
    headers = (ROOT / "include/selfprof/event.h").read_text() + (ROOT / "include/selfprof/ring.h").read_text()
    declared = set(re.findall(r"^(?!typedef)\w.*\b(selfprof_\w+)\(", headers, re.M))
    symbols = run([need("nm"), "-D", "--defined-only", LIBRARY]).stdout
    assert declared == set(re.findall(r" (selfprof_(?:event|ring)_\w+)@@SELFPROF_", symbols))
    documented = set(re.findall(r"selfprof_\w+", (ROOT / "docs/api.md").read_text()))
    assert {re.sub(r"_cpu$", "", name) for name in declared} <= documented


def test_list_shows_names_descriptions_encodings_and_what_opens(perf):
    text = selfprof("list").stdout
    assert re.search(r"^ +task-clock +yes +type=1 config=0x1 +CPU time", text, re.M)
    assert re.search(r"^ +LLC-load-misses +\w.* type=3 config=0x10002 ", text, re.M)
    for note in set(re.findall(r" (\[\d+\]) ", text)):
        assert f"\n{note} " in text


def test_list_says_why_an_event_does_not_open(perf):
    event = listed("mem:0x1001/8:w")["mem:0x1001/8:w"]
    assert event["opens"] is False and event["reason"]
    assert f"opens here  no: {event['reason']}" in selfprof("list", "mem:0x1001/8:w").stdout


def test_list_takes_kinds_patterns_and_lists():
    assert {event["kind"] for event in listed("Cache").values()} == {"cache"}
    assert set(listed("M*-FAULTS")) == {"minor-faults", "major-faults"}
    assert [event["encoding"]["config"] for event in listed("{cs,r1cb}:k").values()] == ["0x3", "0x1cb"]


def test_an_unknown_name_gets_the_nearest_matches():
    done = selfprof("list", "cache-mises", check=False)
    assert done.returncode == 2 and not done.stdout and "did you mean cache-misses" in done.stderr


@on_x86
def test_hw_interrupts_is_raw_0x1cb_with_the_kernel_included():
    text = selfprof("list", "HW_INTERRUPTS.RECEIVED", env=SKYLAKE).stdout
    assert "type=4 config=0x1cb" in text and "user code and the kernel" in text
    assert "hardware interrupts" in text
    assert listed("vendor", env=SKYLAKE)["hw_interrupts.received"]["encoding"]["config"] == "0x1cb"


def test_a_real_tracepoint_opens(perf):
    script = ("mount -t tracefs nodev /sys/kernel/tracing 2>/dev/null; "
              "cat /sys/kernel/tracing/events/sched/sched_switch/id")
    private = [need("unshare"), "--mount", "--propagation", "private", "sh", "-c"]
    number = run([*private, script], check=False)
    if number.returncode != 0:
        pytest.skip("tracefs cannot be mounted in a private namespace here")
    text = run([*private, script + ' && "$0" list Sched:sched_switch', TOOL]).stdout
    assert f"type=2 config={int(number.stdout):#x}\n" in text and "opens here  yes" in text
