"""selfprof ctl, on programs that are running."""
import os
import subprocess
import time
from pathlib import Path

import pytest

from harness import TOOL, folded, milliseconds, need, preload, run, selfprof
from probes import need_perf
from steps import ORDINARY_USER, info, open_folder, program, public, running
from tolerance import near


def ctl(*arguments, **options):
    return selfprof("ctl", *arguments, **options).stdout


def cpu(folder, *functions):
    stacks = folded(folder)
    return [milliseconds(stacks, f";{function};") for function in functions]


@pytest.mark.parametrize("by", ["pid", "folder"])
def test_start_and_stop_bound_what_is_recorded(tmp_path, by):
    with running(env=preload(tmp_path, start="paused")) as host:
        target = host.pid if by == "pid" else tmp_path
        host.do("first=100")
        assert f"{host.pid}  paused" in ctl(target, "status")
        assert ctl(target, "start") == "recording: 1 process\n"
        assert f"{host.pid}  recording" in ctl(target, "status")
        host.do("second=300")
        assert ctl("stop", target) == "paused: 1 process\n"
        host.do("third=100")
        assert host.do("threads").result == 1
        assert cpu(tmp_path, "first", "second", "third") == [0, near(300), 0]
        assert host.end() == 0


def test_control_does_not_wake_a_sleeping_host(tmp_path):
    with running(env=preload(tmp_path)) as host:
        host.send("nap=1000")
        for action in "stop", "start", "snapshot", "status":
            ctl(host.pid, action)
        assert host.answer().name == "nap"


def test_a_folder_reaches_programs_that_start_later_and_a_pid_does_not(tmp_path):
    with running(env=preload(tmp_path, start="paused")) as host:
        ctl(host.pid, "start")
        host.do(f"shell={program()} first=100 >/dev/null")
        ctl(tmp_path, "start")
        host.do(f"shell={program()} second=200 >/dev/null")
        ctl(tmp_path, "stop")
        host.do(f"shell={program()} third=100 >/dev/null")
    assert cpu(tmp_path, "first", "second", "third") == [0, near(200), 0]


def test_the_pid_of_record_stands_for_its_run(tmp_path):
    with running(TOOL, "record", "--start", "paused", "-o", tmp_path, stderr=subprocess.DEVNULL) as host:
        assert host.process.pid != host.pid
        ctl(host.process.pid, "start")
        host.do("first=200")
        assert host.end() == 0
    assert cpu(tmp_path, "first") == [near(200)]


def test_a_pid_works_after_its_main_thread_has_ended(tmp_path):
    with running(env=preload(tmp_path)) as host:
        host.do("spawn=nap=60000")
        host.send("leave")
        while "State:\tZ" not in Path(f"/proc/{host.pid}/status").read_text():
            time.sleep(0.01)
        assert ctl(host.pid, "stop") == "paused: 1 process\n"


def test_start_overrides_a_delay(tmp_path):
    with running(env=preload(tmp_path, delay="1h")) as host:
        assert "paused for" in ctl(host.pid, "status")
        ctl(host.pid, "start")
        host.do("first=200")
    assert cpu(tmp_path, "first") == [near(200)]


def test_control_holds_across_rotations(tmp_path):
    need_perf()
    with running(env=preload(tmp_path, keep="16K", freq=10000)) as host:
        host.send("varied=60000")
        for action, state in [("stop", "paused"), ("start", "recording")] * 10:
            ctl(host.pid, action)
            assert f"{host.pid}  {state}" in ctl(tmp_path, "status")
    assert info(tmp_path)["dumps"][0]["sequence"] > 5


def test_a_snapshot_is_sealed_numbered_and_apart_from_its_run(tmp_path):
    with running(env=preload(tmp_path / "run")) as host:
        host.do("first=200")
        early = Path(ctl(host.pid, "snapshot").strip())
        host.do("second=200")
        assert ctl(tmp_path / "run", "snapshot") == f"{tmp_path}/run/snapshot-2\n"
        assert ctl(host.pid, "snapshot", "-o", tmp_path / "a/b") == f"{tmp_path}/a/b\n"
        for taken in "a/b", "run":
            refused = selfprof("ctl", host.pid, "snapshot", "-o", tmp_path / taken, check=False)
            assert refused.returncode == 2 and "holds dumps already" in refused.stderr
    assert early == tmp_path / "run/snapshot-1" and info(early)["dumps"][0]["sealed"]
    assert cpu(early, "first", "second") == [near(200), 0]
    for folder in "run", "run/snapshot-2", "a/b":
        assert cpu(tmp_path / folder, "first", "second") == [near(200), near(200)]


def test_snapshots_of_a_busy_flight_recorder_all_read_whole(tmp_path):
    need_perf()
    with running(env=preload(tmp_path, keep="32K", freq=10000)) as host:
        host.do("varied=100")
        host.do("spawn=varied=60000")
        host.send("varied=60000")
        snapshots = [ctl(target, "snapshot").strip() for target in [host.pid, tmp_path] * 6]
    profiles = [info(snapshot) for snapshot in snapshots]
    for profile in profiles:
        assert profile["warnings"] == [] and not any(dump["damaged"] for dump in profile["dumps"])
        assert profile["trust"]["samples"] > 20 and profile["trust"]["whole_share"] > 0.95
    assert profiles[-1]["dumps"][0]["sequence"] > profiles[0]["dumps"][-1]["sequence"]


def test_another_user_cannot_control_a_run():
    if not ORDINARY_USER:
        pytest.skip("needs root")
    folder = open_folder()
    with running(env=preload(folder)) as host:
        for target in host.pid, folder:
            for action in "stop", "snapshot", "status":
                done = run([public("selfprof"), "ctl", target, action], user=ORDINARY_USER, check=False)
                assert done.returncode == 2 and "user" in done.stderr
        assert "recording" in ctl(folder, "status")
    assert [path.suffix for path in folder.iterdir()] == [".sprof"]


def test_a_pid_is_found_through_its_own_mounts(tmp_path):
    unshare = [need("unshare"), "--user", "--map-root-user", "--mount"]
    if run([*unshare, "mount", "-t", "tmpfs", "none", tmp_path], check=False).returncode:
        pytest.skip("mount namespaces are forbidden here")
    (tmp_path / "inside").mkdir()
    script = f'mount -t tmpfs none {tmp_path}/inside && exec {TOOL} record --start paused -o "$0" "$1"'
    with running(*unshare, "sh", "-c", script, tmp_path / "inside/run") as host:
        ctl(host.pid, "start")
        host.do("first=200")
        ctl(host.pid, "snapshot", "-o", tmp_path / "outside")
    assert list((tmp_path / "inside").iterdir()) == []
    assert cpu(tmp_path / "outside", "first") == [near(200)]


def test_a_run_that_has_ended_is_said_to_have(tmp_path):
    with running(env=preload(tmp_path)):
        pass
    status, start = (selfprof("ctl", tmp_path, action, check=False) for action in ("status", "start"))
    assert (status.returncode, start.returncode) == (1, 2)
    assert "ended" in status.stdout and "nothing is running" in start.stderr


@pytest.mark.parametrize("arguments, message", [
    ([], "name a process"), (["."], "name a process"), ([".", "pause"], "pause is not an action"),
    (["nowhere", "stop"], "neither a process id nor a folder"), ([".", "stop"], "has no dumps"),
    (["99999999", "stop"], "there is no process"), ([os.getpid(), "stop"], "is not being profiled"),
    ([".", "stop", "-o", "x"], "for snapshot alone"), ([".", "snapshot"], "has no dumps"),
], ids=lambda value: value if isinstance(value, str) else "")
def test_a_mistake_is_named(tmp_path, arguments, message):
    done = selfprof("ctl", *arguments, cwd=tmp_path, check=False)
    assert (done.returncode, done.stdout) == (2, "") and message in done.stderr
    assert list(tmp_path.iterdir()) == []
