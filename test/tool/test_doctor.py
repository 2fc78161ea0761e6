"""selfprof doctor finds what is wrong, and survives it."""
import re
import resource
import shutil

import pytest

from harness import TOOL, run
from probes import need_perf
from steps import ORDINARY_USER, open_folder, parse, program, public


def findings(text):
    rows = re.findall(r"^(ok|limited|FAILED) +(.{17}) (.*)", text, re.M)
    return {name.strip(): (verdict, found) for verdict, name, found in rows}


def test_an_ordinary_user_can_record_and_nothing_is_left_behind():
    need_perf(user=ORDINARY_USER)
    folder = open_folder()
    found = findings(run([public("selfprof"), "doctor"], user=ORDINARY_USER, cwd=folder,
                         env={"TMPDIR": folder}).stdout)
    for name in "library", "perf events", "overflow signals", "CPU timers", "libunwind", "recording":
        assert found[name][0] == "ok", found[name]
    assert "from perf events" in found["recording"][1] and list(folder.iterdir()) == []


@pytest.mark.parametrize("punishment, cause", [("error", "forbids"), ("kill", "kills a process that calls")])
def test_a_seccomp_filter_is_named_and_timers_take_over(tmp_path, punishment, cause):
    output = run([program(), f"forbid={punishment}", f"shell={TOOL} doctor"], cwd=tmp_path).stdout
    found = findings(output)
    assert parse(output.splitlines()[-1]).result == 0, output
    assert found["perf events"][0] == found["seccomp"][0] == "limited"
    assert f"seccomp filter {cause} perf_event_open" in found["perf events"][1]
    assert found["recording"][0] == "ok" and "from CPU timers" in found["recording"][1]


def test_limits_settings_and_a_folder_that_cannot_be_written_get_their_cures():
    need_perf(user=ORDINARY_USER)

    def lower_limits():
        resource.setrlimit(resource.RLIMIT_NOFILE, (32, 32))
        resource.setrlimit(resource.RLIMIT_SIGPENDING, (0, 0))

    found = findings(run([public("selfprof"), "doctor"], user=ORDINARY_USER, cwd="/", preexec_fn=lower_limits,
                         env={"SELFPROF_FREQ": "fast"}).stdout)
    for name, cure in [("descriptors", "ulimit -n"), ("CPU timers", "ulimit -i"), ("settings", "try 1000"),
                       ("folder", "SELFPROF_OUTPUT")]:
        assert found[name][0] == "limited" and cure in found[name][1]


@pytest.mark.parametrize("library, cure", [(None, "keep it beside"), ("not a library", "build it again")])
def test_without_a_working_library_it_fails(tmp_path, library, cure):
    if library:
        (tmp_path / "libselfprof.so").write_text(library)
    done = run([shutil.copy(TOOL, tmp_path), "doctor"], cwd=tmp_path, check=False)
    found = findings(done.stdout)
    assert done.returncode == 1 and found["library"][0] == found["recording"][0] == "FAILED"
    assert cure in found["library"][1]
