"""The library as a binary, and what it does with its settings and its surroundings."""
import json
import os
import pty
import re
import shutil
import subprocess
import tempfile
from pathlib import Path

import pytest

from harness import (BUILD, LIBRARY, LINK_LIBRARY, compile_program, folded, milliseconds, need, preload, run,
                     selfprof, total)
from probes import need_perf, need_root, need_setuid
from tolerance import near


def symbols(*arguments):
    return {line.split()[-1].split("@")[0] for line in run(["nm", *arguments]).stdout.splitlines()
            if " " in line}


def info(folder):
    return json.loads(selfprof("info", "--json", folder).stdout)


@pytest.fixture(scope="module")
def wanderer(tmp_path_factory):
    return compile_program("programs/wanderer.c", tmp_path_factory.mktemp("wanderer"))


def test_the_library_needs_only_libc_and_the_loader():
    needed = re.findall(r"NEEDED.*\[(.*)\]", run(["readelf", "-d", LIBRARY]).stdout)
    assert "libc.so.6" in needed
    assert [name for name in needed if not re.match(r"(lib(c|dl|pthread)\.so|ld-linux)", name)] == []


def test_the_library_exports_only_its_api_and_overrides_of_libc():
    libc = re.search(r"libc.so.6 => (\S+)", run(["ldd", LIBRARY]).stdout)[1]
    # The linker lists the bounds of a section there too, but hidden, so that nothing can bind to them.
    hidden = re.findall(r" HIDDEN +\d+ (\w+)", run(["readelf", "-W", "--dyn-syms", LIBRARY]).stdout)
    exported = symbols("-D", "--defined-only", LIBRARY) - set(hidden)
    assert {"selfprof_event_open", "pthread_create"} <= exported and "dlopen" not in exported
    others = {name for name in exported if not name.lower().startswith("selfprof_")} - {"__gmon_start__"}
    assert others - {"pidfd_spawn", "pidfd_spawnp"} <= symbols("-D", "--defined-only", libc)  # of glibc 2.39


def test_with_no_setting_a_run_is_a_folder_named_for_the_program(wanderer, tmp_path):
    done = run([wanderer, "200"], env={"LD_PRELOAD": LIBRARY}, cwd=tmp_path)
    [dump] = tmp_path.glob("selfprof-wanderer-*/*.sprof")
    assert (done.stdout, done.stderr, dump.stat().st_mode & 0o777) == ("finished\n", "", 0o600)
    assert "burn" in selfprof("report", cwd=tmp_path).stdout


def test_merely_linking_the_library_starts_nothing(tmp_path):
    program = compile_program("hosts/sigio_kills.c", tmp_path, "-Wl,--no-as-needed", *LINK_LIBRARY)
    trace = run([need("strace"), "-f", program], cwd=tmp_path, check=False).stderr
    assert "libselfprof" in trace and "killed by SIGIO" in trace
    assert not re.search("perf_event_open|sigaction|sigaltstack|mkdir|timer_create", trace)


def test_each_thread_has_a_close_on_exec_event_that_signals_that_thread(tmp_path):
    need_perf()
    program = compile_program("hosts/threads.c", tmp_path)
    run([need("strace"), "-ff", "-o", tmp_path / "trace", "-e", "perf_event_open,fcntl",
         "-E", f"LD_PRELOAD={LIBRARY}", "-E", "SELFPROF_RUN=record", program], cwd=tmp_path)
    traces = {path.suffix[1:]: path.read_text() for path in tmp_path.glob("trace.*")}
    assert len(traces) == 4
    for tid, text in traces.items():
        opened = re.findall(r"^perf_event_open\(.*, (\S+)\) = \d", text, re.M)
        assert opened and set(opened) == {"PERF_FLAG_FD_CLOEXEC"}
        assert f"type=F_OWNER_TID, pid={tid}" in text and "F_SETSIG, SIGIO" in text
    assert sum("SIGIO {si_signo=SIGIO, si_code=POLL_IN" in text for text in traces.values()) >= 3


@pytest.mark.parametrize("looker", [["ls", "/proc/self/fd"], ["grep", "^Sig[BI]", "/proc/self/status"]],
                         ids=["descriptors", "signals"])
def test_a_program_without_the_library_inherits_nothing_from_one_with_it(looker, tmp_path):
    command = ["env", "-i", need(looker[0]), *looker[1:]]
    profiled = run(command, env=preload(tmp_path, counters="page-faults"))
    assert profiled.stdout == run(command).stdout and list(tmp_path.glob("*.sprof"))


def test_the_environment_changes_only_in_its_own_entries(tmp_path):
    shutil.copy(LIBRARY, tmp_path)
    bare = set(run(["env", "-0"], cwd=tmp_path).stdout.split("\0"))
    done = run(["env", "-0"], cwd=tmp_path,
               env={"LD_PRELOAD": "libm.so.6 ./libselfprof.so", "SELFPROF_OUTPUT": "a%%b"})
    seen = set(done.stdout.split("\0"))
    assert bare <= seen
    assert {entry for entry in seen - bare if not entry.startswith("SELFPROF_RUN=")} == {
        f"LD_PRELOAD=libm.so.6 {tmp_path}/libselfprof.so", f"SELFPROF_OUTPUT={tmp_path}/a%%b/"}
    assert (tmp_path / "a%b").is_dir()


@pytest.mark.parametrize("typed, folder", [
    ("~/my runs/é", "my runs/é"), ('"quoted"\r', "quoted"), ("rank%r/%e", "rank7/true"),
    (" spaced ", "spaced")])
def test_the_folder_is_where_it_plainly_means(typed, folder, tmp_path):
    run(["true"], env=preload(typed) | {"HOME": tmp_path, "SLURM_PROCID": 7}, cwd=tmp_path)
    assert list((tmp_path / folder).glob("true-*.sprof"))


@pytest.mark.parametrize("name, value, message", [
    ("SELFPROF_FREQ", "fast", "SELFPROF_FREQ=fast is not a rate; try 1000 or 2k"),
    ("SELFPROF_FERQ", "100", "did you mean SELFPROF_FREQ?"),
    ("SELFPROF_FREQUENCY", "100", "did you mean SELFPROF_FREQ?"),
    ("SELFPROF_EVENTS", "task-clok", "task-clock"),
    ("SELFPROF_SIGNAL", "SIGSEGV", "try SIGIO"),
    ("SELFPROF_PERIOD", "5", "50000"),
])
def test_a_bad_setting_gives_one_line_and_a_profile(name, value, message, wanderer, tmp_path):
    done = run(["sh", "-c", f"{wanderer} 100; exit"], env=preload(tmp_path) | {name: value})
    assert done.stdout == "finished\n" and done.stderr.count("\n") == 1 and message in done.stderr
    assert milliseconds(folded(tmp_path), "burn") > 30


@pytest.mark.parametrize("folder", ["/proc/no/such", "/dev/null/below"])
def test_an_unwritable_folder_gives_one_line_and_the_host_runs_on(folder, wanderer):
    done = run(["sh", "-c", f"{wanderer} 10; exit"], env=preload(folder))
    assert done.stdout == "finished\n"
    assert re.fullmatch(f"selfprof: cannot write a profile in {folder}: .*SELFPROF_OUTPUT.*\n", done.stderr)


def test_a_complaint_to_a_closed_pipe_does_not_end_the_host(wanderer, tmp_path):
    reader, writer = os.pipe()
    os.close(reader)
    done = run([wanderer, "1"], env=preload(tmp_path, freq="fast"), stderr=writer)
    os.close(writer)
    assert done.stdout == "finished\n"


def test_a_terminal_is_told_once_where_the_profile_is(wanderer, tmp_path):
    ours, theirs = pty.openpty()
    run(["sh", "-c", f"{wanderer} 30; exit"], env=preload(tmp_path / "run"), stderr=theirs)
    os.close(theirs)
    text = os.read(ours, 4096).decode()
    os.close(ours)
    assert text.count("\n") == 1 and f"selfprof report {tmp_path}/run" in text


def test_events_sampled_together_each_match_their_count(tmp_path):
    need_perf("page-faults")
    program = compile_program("programs/faulter.c", tmp_path)
    done = run([program], env=preload(tmp_path / "run", events="task-clock,page-faults,minor-faults"))
    assert done.stderr == ""
    for event in ("page-faults", "minor-faults"):
        sampled = total(folded("--event", event, tmp_path / "run"), "main;touch")
        assert sampled == pytest.approx(int(done.stdout), rel=0.01)
    assert milliseconds(folded(tmp_path / "run"), "compute;burn") == near(200)


def test_sampling_an_event_of_the_kernel_warns_of_interrupted_calls(tmp_path):
    assert "EINTR" in run(["true"], env=preload(tmp_path, events="context-switches")).stderr


def test_threads_and_processes_show_how_they_ended(tmp_path):
    run([compile_program("programs/endings.c", tmp_path)], env=preload(tmp_path / "run"), check=False)
    profile = info(tmp_path / "run")
    ends = [(p["ended"], p["exit_status"] if p["ended"] == "exited" else None) for p in profile["processes"]]
    assert sorted(ends, key=str) == [
        ("abrupt", None), ("exec", None), ("exited", 0), ("exited", 0),
        ("exited", 3), ("exited", 4), ("exited", 5)]
    named = {thread["name"]: thread["ended"] for thread in profile["threads"]}
    assert (named["finishes"], named["lingers"]) == ("exited", "with-process")
    assert "true 'an argument'" in selfprof("report", "--processes", tmp_path / "run").stdout


def test_follow_off_leaves_children_alone(wanderer, tmp_path):
    run(["sh", "-c", f"{wanderer} 30; ({wanderer} 30; :); exec {wanderer} 30"],
        env=preload(tmp_path, follow="no"))
    processes = info(tmp_path)["processes"]
    assert [p["program"] for p in processes] == ["sh", "wanderer"]
    assert processes[0]["pid"] == processes[1]["pid"]


def test_max_size_stops_the_dump_and_the_report_says_so(wanderer, tmp_path):
    run([wanderer, "500"], env=preload(tmp_path, max_size="16KiB", freq="5k", run="record"))
    [dump] = tmp_path.glob("*.sprof")
    assert 12 << 10 < dump.stat().st_size <= 16 << 10
    assert info(tmp_path)["trust"]["lost"] > 0 and "SELFPROF_MAX_SIZE" in selfprof("report", tmp_path).stdout


def test_a_full_disk_costs_the_host_nothing_and_the_report_says_so(wanderer, tmp_path):
    if subprocess.run([need("unshare"), "-m", "true"], capture_output=True).returncode:
        pytest.skip("needs the right to make a mount namespace")
    script = (f"mount -t tmpfs -o size=64k none {tmp_path} && cd {tmp_path} && "
              f"LD_PRELOAD={LIBRARY} SELFPROF_FREQ=5k SELFPROF_RUN=record {wanderer} 1000 && "
              f"echo still room > note && {BUILD}/selfprof report")
    output = run(["unshare", "-m", "sh", "-c", script]).stdout
    assert output.startswith("finished\n") and "disk" in output and "burn" in output


@pytest.mark.parametrize("events", ["task-clock", "task-clock,wall"])
def test_children_of_a_process_that_gave_up_root_are_profiled(events, wanderer):
    need_root()
    with tempfile.TemporaryDirectory() as path:
        os.chmod(path, 0o755)
        library, program = shutil.copy(LIBRARY, path), shutil.copy(wanderer, path)
        done = run([need("setpriv"), "--reuid=65534", "--regid=65534", "--clear-groups", program, "200"],
                   env=preload(f"{path}/run", events=events) | {"LD_PRELOAD": library})
        assert done.stderr == "" and milliseconds(folded(f"{path}/run"), "burn") > 100


def test_a_setuid_program_that_links_the_library_cannot_be_profiled():
    need_setuid(tempfile.gettempdir())
    with tempfile.TemporaryDirectory() as path:
        os.chmod(path, 0o777)
        shutil.copy(LIBRARY, f"{path}/libselfprof.so.0")
        program = compile_program("programs/starter.c", path, f"-Wl,-rpath,{path}", *LINK_LIBRARY)
        options = {"user": "nobody", "cwd": path, "env": {"LD_PRELOAD": "libselfprof.so.0"}}
        program.chmod(0o4755)
        assert run([program], **options).stdout == "1 -1\n" and not list(Path(path).glob("selfprof-*"))
        program.chmod(0o755)
        assert run([program], **options).stdout == "0 0\n" and list(Path(path).glob("selfprof-*"))


def test_the_timer_says_what_rate_it_reached(wanderer, tmp_path):
    run([wanderer, "300"], env=preload(tmp_path, source="timer", freq="10k"))
    assert info(tmp_path)["trust"]["rate_hz"] < 1500 and "timer" in selfprof("report", tmp_path).stdout


def test_where_timers_would_interrupt_calls_system_time_is_left_out_and_named(tmp_path):
    run([compile_program("hosts/system_time.c", tmp_path)],
        env=preload(tmp_path / "run", without="quiet-timers"))
    assert not total(folded(tmp_path / "run"), r"\[kernel\]")
    assert "System time is not sampled" in selfprof("report", tmp_path / "run").stdout
