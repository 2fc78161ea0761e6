"""selfprof record stands in for its command, and ends with the answer."""
import fcntl
import os
import pty
import re
import shutil
import signal
import socket
import subprocess
import termios
from pathlib import Path

import pytest

from harness import (BUILD, LIBRARY, ROOT, TOOL, compile_program, folded, milliseconds, need, preload, run,
                     selfprof)
from probes import perf_refusal
from steps import ORDINARY_USER, info, open_folder, program, public, running
from tolerance import near


def record(folder, *arguments, tool=TOOL, **options):
    return run([tool, "record", *arguments], cwd=folder, **{"check": False, **options})


def script(path, text):
    path.write_text(text)
    path.chmod(0o755)
    return path


def test_it_leaves_a_sealed_run_and_a_page_and_reports_on_standard_error(tmp_path):
    done = record(tmp_path, "--", program(), "pid", "first=200", check=True)
    pid, first = done.stdout.splitlines()
    folder, = tmp_path.iterdir()
    assert folder.name == f"selfprof-steps-{pid.split()[1]}" and first.startswith("first ")
    assert re.search(r"%.* burn ", done.stderr) and f"{folder.name}/profile.html" in done.stderr
    assert "burn" in (folder / "profile.html").read_text()
    assert info(folder)["dumps"][0]["sealed"] and milliseconds(folded(folder), ";first;") == near(200)


def test_the_demo_finds_its_slow_function(tmp_path):
    report = record(tmp_path, BUILD / "examples/slow", check=True).stderr
    assert "find_account" in report.split("Your function")[1].splitlines()[1]


def test_input_arguments_and_descriptors_are_the_commands(tmp_path):
    command = ["sh", "-c", 'cat; printf "<%s>" "$0" "$@"', "-F9", "--", "", "a b", "\udcff"]
    assert record(tmp_path, *command, stdin_text="in").stdout == "in<-F9><--><><a b><\udcff>"
    listing = ["env", "-u", "LD_PRELOAD", "ls", "/proc/self/fd"]
    assert record(tmp_path, *listing).stdout == run(listing).stdout


def test_closed_standard_descriptors_cost_nothing(tmp_path):
    run(["sh", "-c", f"exec {TOOL} record -o run {program()} first=100 <&- >&- 2>&-"], cwd=tmp_path)
    assert info(tmp_path / "run")["warnings"] == [] and (tmp_path / "run/profile.html").exists()


@pytest.mark.parametrize("ending, status", [("exit 0", 0), ("exit 2", 2), ("exit 143", 143),
                                            ("kill -TERM $$", -15), ("kill -KILL $$", -9),
                                            ("ulimit -c 0; kill -SEGV $$", -11)])
def test_the_commands_ending_is_passed_on_after_the_report(tmp_path, ending, status):
    done = record(tmp_path, "sh", "-c", f"{program()} first=50; {ending}")
    assert done.returncode == status and "burn" in done.stderr


def test_the_status_survives_a_standard_error_that_nobody_reads(tmp_path):
    reader, writer = os.pipe()
    os.close(reader)
    assert record(tmp_path, "sh", "-c", "exit 7", stderr=writer).returncode == 7
    os.close(writer)


@pytest.mark.parametrize("name", ["SIGHUP", "SIGINT", "SIGTERM", "SIGUSR1", "SIGRTMIN"])
def test_signals_are_forwarded_once(tmp_path, name):
    with running(TOOL, "record", "--no-report", "--no-page", cwd=tmp_path, stderr=subprocess.DEVNULL) as host:
        host.do(f"catch={signal.Signals[name].value}")
        host.process.send_signal(signal.Signals[name])
        assert host.do("signals").result == 1
        assert host.end() == 0


def test_ctrl_c_reaches_the_command_once_and_ends_in_a_report(tmp_path):
    keyboard, terminal = pty.openpty()

    def take_terminal():
        fcntl.ioctl(terminal, termios.TIOCSCTTY, 0)
        signal.signal(signal.SIGINT, signal.SIG_DFL)

    options = {"cwd": tmp_path, "stderr": subprocess.PIPE, "preexec_fn": take_terminal,
               "pass_fds": [terminal]}
    with running(TOOL, "record", **options) as host:
        host.do(f"catch={signal.SIGINT.value}")
        os.write(keyboard, b"\x03")
        assert host.do("signals").result == 1
        assert host.end() == 0
    with running(TOOL, "record", **options) as host:
        host.do("first=100")
        os.write(keyboard, b"\x03")
        assert b"burn" in host.process.stderr.read()
        assert host.process.wait(60) == -signal.SIGINT
    os.close(keyboard)
    os.close(terminal)


@pytest.mark.parametrize("changed", [False, True])
def test_the_mask_and_ignored_signals_are_as_inherited(tmp_path, changed):
    def arrange():
        for number in (signal.SIGCHLD, signal.SIGHUP, signal.SIGINT, signal.SIGPIPE) * changed:
            signal.signal(number, signal.SIG_IGN)
        signal.pthread_sigmask(signal.SIG_BLOCK, [signal.SIGUSR2, signal.SIGCHLD] * changed)

    command = ["env", "-u", "LD_PRELOAD", "grep", "-E", "^Sig(Blk|Ign)", "/proc/self/status", "missing"]
    bare = run(command, preexec_fn=arrange, check=False)
    recorded = record(tmp_path, *command, preexec_fn=arrange)
    assert (recorded.stdout, recorded.returncode) == (bare.stdout, 2) and "SigIgn" in bare.stdout


@pytest.mark.parametrize("command, status, reason", [
    ("absent", 127, "command not found"), ("./absent", 127, "No such file"), ("good", 127, "try ./good"),
    ("./plain", 126, "Permission denied"), ("/", 126, "it is a folder"),
    ("./orphan", 127, "/no/such, is missing"), ("./dos", 127, "carriage return"),
    ("./foreign", 126, "another architecture (64-bit s390"), ("./cut", 126, "damaged"),
])
def test_a_command_that_cannot_start_gives_the_reason_and_no_profile(tmp_path, command, status, reason):
    binary = program().read_bytes()
    (tmp_path / "plain").write_text("")
    for name, text in ("good", "#!/bin/sh\n"), ("orphan", "#!/no/such -x\n"), ("dos", "#!/bin/sh\r\n"):
        script(tmp_path / name, text)
    for name, data in ("foreign", binary[:18] + b"\x16\0" + binary[20:]), ("cut", binary[:20]):
        script(tmp_path / name, "").write_bytes(data)
    done = record(tmp_path, command)
    assert done.returncode == status and reason in done.stderr and done.stderr.count("\n") == 1
    assert list(tmp_path.glob("selfprof-*")) == []


def test_with_no_path_the_current_directory_is_not_searched(tmp_path):
    shutil.copy(program(), tmp_path)
    assert run(["env", "-i", TOOL, "record", "steps"], cwd=tmp_path, check=False).returncode == 127


def test_a_folder_on_path_that_cannot_be_searched_does_not_change_the_reason():
    closed = open_folder()
    closed.chmod(0o600)
    done = record(open_folder(), "absent", tool=public("selfprof"), user=ORDINARY_USER, env={"PATH": closed})
    assert done.returncode == 127 and "command not found" in done.stderr


def test_a_script_with_no_first_line_runs_as_a_shell_would_run_it(tmp_path):
    assert record(tmp_path, script(tmp_path / "bare", "echo ran\n")).stdout == "ran\n"


@pytest.mark.parametrize("linking", ["-static", "-static-pie"])
def test_a_static_program_runs_and_is_explained(tmp_path, linking):
    (tmp_path / "alone.c").write_text("int main(void) { return 5; }\n")
    binary = compile_program(tmp_path / "alone.c", tmp_path, linking)
    for command, subject in (binary, "alone is"), (script(tmp_path / "s", f"#!{binary}\n"), "/s, is"):
        done = record(tmp_path, command)
        assert done.returncode == 5 and f"{subject} statically linked" in done.stderr
        assert ("nothing was recorded" if perf_refusal() else "recorded from outside") in done.stderr


def test_the_children_of_a_static_program_are_reported(tmp_path):
    (tmp_path / "launch.c").write_text("#include <stdlib.h>\nint main(int n, char **v) "
                                       "{ return system(v[n - 1]) || system(v[n - 1]); }\n")
    launcher = compile_program(tmp_path / "launch.c", tmp_path, "-static")
    done = record(tmp_path, launcher, f"{program()} first=100", check=True)
    folder, = tmp_path.glob("selfprof-*")
    assert "burn" in done.stderr and "other runs" not in done.stderr
    assert milliseconds(folded(folder), ";first;") == near(200)


@pytest.mark.parametrize("privilege", ["is setuid", "is setgid", "has file capabilities"])
def test_a_privileged_program_is_explained(privilege):
    folder = open_folder()
    unprivileged = "NoNewPrivs:\t1" in Path("/proc/self/status").read_text()
    if not ORDINARY_USER or unprivileged or os.statvfs(folder).f_flag & os.ST_NOSUID:
        pytest.skip("needs root, and a temporary folder where privileges can be gained")
    binary = Path(shutil.copy(need("true"), folder))
    if "capabilities" in privilege:
        net_bind_service = (0x02000001).to_bytes(4, "little") + (1 << 10).to_bytes(16, "little")
        os.setxattr(binary, "security.capability", net_bind_service)
    else:
        os.chown(binary, 12345, 12345)
        binary.chmod(0o4755 if "uid" in privilege else 0o2755)
    done = record(folder, binary, tool=public("selfprof"), user=ORDINARY_USER, check=True)
    assert privilege in done.stderr and "nothing was recorded" in done.stderr


def test_options_become_settings_and_win_over_variables(tmp_path):
    done = record(tmp_path, "-F", "1", "-F2k", "--max-size=1M", "-e", "task-clock", "-e", "page-faults",
                  "--wall", "--no-follow", "env", env={"SELFPROF_FREQ": "bad", "SELFPROF_DEPTH": "9"})
    for setting in "FREQ=2k", "MAX_SIZE=1M", "EVENTS=wall,task-clock,page-faults", "FOLLOW=off", "DEPTH=9":
        assert f"SELFPROF_{setting}\n" in done.stdout
    assert "bad" not in done.stderr


@pytest.mark.parametrize("options, message", [
    ("--freq fast", "--freq fast is not a rate; try"), ("--freq 1M", "over the most allowed, 20000; try"),
    ("--counter-interval 5", "--counter-interval 5 is under the least allowed, 10 ms; try"),
    ("--counter-interval 1s", "also set --counters"), ("--keep 1s --rotate 1s", "only the latest; set one"),
    ("--keep 5m", "could be minutes"), ("-e cyclez", "did you mean cycles"), ("--counters x", "--counters: "),
    ("--format pdf", "not one of the choices"), ("--output=", "needs a value"), ("--frq 1", "--frq"),
    ("-o /dev/null/run", "cannot write a profile in /dev/null/run"),
])
def test_a_bad_option_is_an_error_before_anything_runs(tmp_path, options, message):
    done = record(tmp_path, *options.split(), "--", "touch", "ran")
    assert done.returncode == 2 and message in done.stderr and list(tmp_path.iterdir()) == []
    assert " and is " not in done.stderr


def test_no_command_is_an_error(tmp_path):
    done = record(tmp_path, "--wall", "--")
    assert done.returncode == 2 and "name a command" in done.stderr


def test_a_bad_variable_is_one_warning(tmp_path):
    done = record(tmp_path, "sh", "-c", "/bin/true; /bin/true", env={"SELFPROF_FREQ": "fast"}, check=True)
    assert done.stderr.count("SELFPROF_FREQ=fast is not a rate") == 1


def test_the_folder_is_named_as_the_library_would_name_it(tmp_path):
    pattern = "~/%e %h.%r.100%%e.%p.%t/"
    environment = {"HOME": tmp_path, "SLURM_PROCID": 7}
    binary = shutil.copy(program(), tmp_path / ".my app")
    for done in (record("/", "-o", pattern, binary, "pid", env=environment),
                 run([binary, "pid"], env=environment | preload(pattern))):
        name = f"_my_app {socket.gethostname()}.7.100%e.{done.stdout.split()[1]}.????????-??????"
        assert len(list(tmp_path.glob(f"{name}/*.sprof"))) == 1
    assert len(list(tmp_path.glob("*/profile.html"))) == 1


def test_an_earlier_run_in_the_folder_is_left_out_and_mentioned(tmp_path):
    record(tmp_path, "-o", "run", program(), "first=100")
    done = record(tmp_path, "-o", "run", "--format", "folded", program(), "second=100")
    stacks = (tmp_path / "run/profile.folded").read_text()
    assert "1 process" in done.stderr and "also holds 1 dump of other runs" in done.stderr
    assert ";second;" in stacks and ";first;" not in stacks


def test_the_report_and_the_page_can_be_left_out_and_exports_added(tmp_path):
    done = record(tmp_path, "-o", "run", "--no-report", "--no-page", program(), "first=50",
                  env={"SELFPROF_FORMAT": "svg,pprof"})
    assert "burn" not in done.stderr
    assert {path.suffix for path in (tmp_path / "run").iterdir()} == {".sprof", ".svg", ".gz"}


def test_a_process_that_lives_on_is_mentioned_and_not_waited_for(tmp_path):
    reader, writer = os.pipe()
    command = f"mkfifo up; (echo >up; read line <&{reader}) >/dev/null 2>&1 & read line <up"
    done = record(tmp_path, need("bash"), "-c", command, pass_fds=[reader], check=True)
    os.close(reader)
    os.close(writer)
    assert "1 process is still running" in done.stderr


def test_other_preloads_stay_and_another_copy_of_ours_goes(tmp_path):
    done = record(tmp_path, "printenv", "LD_PRELOAD",
                  env=preload(tmp_path) | {"LD_PRELOAD": f"libm.so.6 {public(LIBRARY.name)}"})
    assert done.stdout == f"{LIBRARY}:libm.so.6\n"


@pytest.mark.parametrize("command, library", [("bin/selfprof", "lib/libselfprof.so.0"),
                                              ("a b:c/selfprof", "a b:c/libselfprof.so")])
def test_the_library_is_found_wherever_the_two_are_moved(tmp_path, command, library):
    for source, target in (TOOL, tmp_path / command), (LIBRARY, tmp_path / library):
        target.parent.mkdir(exist_ok=True)
        shutil.copy(source, target)
    (tmp_path / "tmp").mkdir()
    done = record(tmp_path, "sh", "-c", f"cd /; {program()} first=50", tool=tmp_path / command,
                  env={"TMPDIR": tmp_path / "tmp"}, check=True)
    assert "burn" in done.stderr and list((tmp_path / "tmp").iterdir()) == []
    (tmp_path / library).unlink()
    done = record(tmp_path, "true", tool=tmp_path / command)
    assert done.returncode == 2 and "keep it beside the command" in done.stderr


def test_env_md_and_the_options_list_exactly_the_settings():
    table = re.findall(r'^\t\{"(\w+)", ', (ROOT / "common/settings/variables.c").read_text(), re.M)
    documented = re.findall(r"^\| `SELFPROF_(\w+)` \|", (ROOT / "env.md").read_text(), re.M)
    options = re.findall(r"^  (?:-., |    )--(\S+) \S", selfprof("record", "--help").stdout, re.M)
    assert sorted(documented) == sorted(table) and len(table) > 20
    # --kernel is a switch, and takes no value.
    assert options == ["pid", "jit", *(name.lower().replace("_", "-") for name in table if name != "KERNEL")]
