"""Recording from outside: running processes, and programs that cannot be preloaded."""
import os
import random
import re
import shutil
import signal
import subprocess
import sys
import time

import pytest

from accounting import summary, whole_share
from attaching import attach, busy, finish, recording, running
from harness import CFLAGS, ROOT, TOOL, compile_program, folded, milliseconds, need, preload, run, selfprof, \
    total
from probes import need_perf, need_root, perf_refusal
from steps import ORDINARY_USER, open_folder, public
from tolerance import between, near_share

USERS = pytest.mark.parametrize("user", [ORDINARY_USER, None], ids=["user", "caller"])
GO = """package main
import "syscall"
func used() int64 { var u syscall.Rusage; syscall.Getrusage(0, &u); return u.Utime.Nano() + u.Stime.Nano() }
//go:noinline
func burn() (x int) { for i := 0; i < 1000000; i++ { x = x*31 + i }; return }
//go:noinline
func work() { for start := used(); used() - start < 400e6; { burn() } }
func main() { work(); syscall.Exit(7) }
"""


@pytest.fixture(autouse=True)
def perf_events():
    need_perf(user=ORDINARY_USER)


def cpu_ms(pid):
    return time.clock_gettime(~pid << 3 | 2) * 1000


@USERS
def test_a_busy_thread_has_its_time_under_its_whole_stack_and_runs_on(user):
    with running(busy(), "spin", user=user) as target:
        folder, done = attach(target.pid, user=user)
        with open(f"/proc/{target.pid}/status") as status:
            assert len(re.findall(r"(?:TracerPid|SigPnd|ShdPnd):\s+0+\n", status.read())) == 3
    read, stacks = summary(folder), folded(folder)
    assert read["until_ns"] - read["from_ns"] == between(1e9, 1.25e9) and "burn" in done.stderr
    assert milliseconds(stacks, "^clone3?;start_thread;work;inner;burn") == \
        between(0.9 * read["trust"]["used_cpu_ns"] / 1e6)
    assert read["trust"]["used_cpu_ns"] > 5e7 and read["processes"][0]["ended"] == "running"


@USERS
def test_system_time_is_shown_with_its_stack_or_the_reason_that_it_has_none(user):
    with running(busy(), "system", user=user) as target:
        folder, done = attach(target.pid, user=user)
    refused = perf_refusal(kernel=True, user=user)
    share = total(folded(folder), r"^\[system time\]"
                  if refused else r"read_random;.*read;\[kernel\]") / summary(folder)["trust"]["used_cpu_ns"]
    assert share == near_share(1, points=6) and ("perf_event_paranoid" in done.stderr) == bool(refused)


def test_a_stack_that_is_deeper_than_the_copy_is_marked():
    with running(busy(), "deep") as target:
        folder, done = attach(target.pid, duration="300ms")
    assert total(folded(folder), r"^\[incomplete\];descend;.*;work;inner;burn") > \
        0.9 * total(folded(folder)) > 0
    assert "beyond the kernel's copy" in done.stderr


def test_records_that_were_lost_are_counted(tmp_path):
    with running(busy(), "spin") as target, \
            recording("-F", "5k", "-o", tmp_path, "-p", target.pid) as recorder:
        for number, ms in (signal.SIGSTOP, 300), (signal.SIGCONT, 200):
            recorder.send_signal(number)
            end = cpu_ms(target.pid) + ms
            while cpu_ms(target.pid) < end:
                time.sleep(0.01)
        assert re.search(r"Lost +[\d,]+ samples", finish(recorder, signal.SIGINT))
    trust = summary(tmp_path)["trust"]
    assert trust["lost"] > 500 and (trust["lost"] + trust["samples"]) * 201460 / trust["used_cpu_ns"] == \
        between(0.8, 1.2)


def test_it_takes_several_pids_follows_children_old_and_new_and_ends_with_them(tmp_path):
    script = f"exec 3<&0; {busy()} spin <&3; {busy()} 150"
    with running("sh", "-c", script) as shell, running(busy(), "waits") as other:
        with recording("--no-report", "-p", shell.pid, other.pid, "-o", tmp_path) as recorder:
            time.sleep(0.3)
            shell.stdin.close()
            other.stdin.close()
            finish(recorder)
    busy_ones = [process for process in summary(tmp_path)["processes"] if process["program"] == "busy"]
    assert len(busy_ones) == 3 and all(process["sampled_cpu_ns"] for process in busy_ones)
    assert milliseconds(folded(tmp_path), "main;work;inner;burn") == between(135, 165)


def test_a_library_that_is_loaded_later_and_an_exec_have_their_names(tmp_path):
    script = ("print('ready', flush=True); import os, sys; sys.stdin.read(); import lzma\n"
              "lzma.compress(os.urandom(500000)); os.execv(sys.argv[1], [sys.argv[1], '100'])")
    with running(sys.executable, "-c", script, busy()) as target:
        with recording("--no-report", "-p", target.pid, "-o", tmp_path) as recorder:
            target.stdin.close()
            finish(recorder)
    stacks = folded(tmp_path)
    assert total(stacks, ";lzma_code") > 0 and milliseconds(stacks, "work;inner;burn") == between(180, 220)


def test_a_program_that_was_replaced_has_its_names():
    program = shutil.copy(busy(), open_folder())
    with running(program, "spin", user=ORDINARY_USER) as target:
        os.unlink(program)
        shutil.copy(need("true"), program)
        folder, _ = attach(target.pid, duration="300ms", user=ORDINARY_USER)
    assert total(folded(folder), "start_thread;work;inner;burn") > 0.8 * total(folded(folder)) > 0


def test_a_process_in_a_container_has_its_names(tmp_path):
    need_root()
    if run([need("unshare"), "-mpf", "true"], check=False).returncode:
        pytest.skip("unshare is refused here")
    inside = f"mount -t tmpfs none {tmp_path} && cp {busy()} {tmp_path}/app && exec {tmp_path}/app spin"
    with running(need("unshare"), "-mpf", "sh", "-c", inside) as target:
        folder, _ = attach(target.pid, duration="300ms")
    assert total(folded(folder), "start_thread;work;inner;burn") > 0.9 * total(folded(folder)) > 0


def test_waits_have_their_stacks():
    with running(busy(), "waits") as target:
        folder, _ = attach(target.pid, "--wall")
    read, stacks = summary(folder), folded(folder)
    length = read["until_ns"] - read["from_ns"]
    assert total(stacks, r";main;.*\[blocked: read") / length == near_share(1, points=5)
    assert total(stacks, "wait_and_work;") / length == near_share(1, points=8)
    worked = total(stacks, r"wait_and_work;inner;burn(?!.*runnable)")
    assert total(stacks, "wait_and_work;usleep.*blocked") / worked == between(2.4, 3.8)


PYTHON = """
import sys, threading, time, zlib, hashlib
data = bytes(range(256)) * SIZE
def squeeze(): zlib.compress(data)
def digest(): hashlib.sha512(data * 4).digest()
def work():
    while True: squeeze(); digest()
def nap(): time.sleep(100)
for function in work, nap: threading.Thread(target=function, daemon=True).start()
print("ready", flush=True)
sys.stdin.read()
"""


@pytest.mark.parametrize("size", [40, 20000], ids=["brief calls", "long calls"])
def test_python_frames_are_over_their_own_native_frames_or_left_out(size, tmp_path):
    (tmp_path / "app.py").write_text(PYTHON.replace("SIZE", str(size)))
    with running(sys.executable, tmp_path / "app.py", status=0) as target:
        folder, _ = attach(target.pid, "--wall")
    stacks = folded("-e", "task-clock", "--value", "samples", folder)
    assert total(stacks, r"work \(app.py\);.*squeeze \(app.py\)") > 0 and \
        total(stacks, r"digest \(app.py\)") > 0
    assert total(stacks, r"digest \(app.py\).*deflate|squeeze \(app.py\).*(EVP_|SHA512)") <= \
        0.01 * total(stacks)
    assert total(stacks, r"^(?!\[incomplete)(?!.*app.py).*(deflate|EVP_)") == 0
    assert milliseconds(folded(folder), r"nap \(app.py\);.*blocked") == between(900)


def test_generated_code_is_named_from_its_map(tmp_path):
    script = ("function hot(n) { return n < 2 ? n : hot(n - 1) + hot(n - 2) }\n"
              "hot(30); console.log('ready'); process.stdin.on('end', () => process.exit(7)).resume();"
              "setInterval(() => hot(30), 0)")
    with running(need("node"), "--perf-basic-prof", "-e", script, cwd=tmp_path) as target:
        folder, _ = attach(target.pid, duration="500ms")
    os.unlink(f"/tmp/perf-{target.pid}.map")
    assert total(folded(folder), "hot") > 0.6 * total(folded(folder))


def test_what_cannot_be_had_is_one_line():
    with running(busy(), "spin") as target:
        _, done = attach(target.pid, "--heap", "--counters", "page-faults", "--no-report", duration="100ms")
    assert re.search("left out, as only the preloaded library can do it: the heap, --counters\n", done.stderr)


def refusal(*arguments, **options):
    done = run([public("selfprof"), "record", *arguments], check=False, cwd=open_folder(), **options)
    assert done.returncode == 2 and done.stderr.count("\n") == 1
    return done.stderr


def test_a_target_that_cannot_be_recorded_gets_the_cause_and_the_cure(tmp_path):
    assert "there is no process 2147483647" in refusal("-p", 2147483647)
    assert "is not a process id" in refusal("-p", "nginx") and "needs a process id" in refusal("-p", "")
    assert "takes no command" in refusal("-p", os.getpid(), "sleep", "1")
    with subprocess.Popen(["true"]) as zombie:
        os.waitid(os.P_PID, zombie.pid, os.WEXITED | os.WNOWAIT)
        assert "is a zombie" in refusal("-p", zombie.pid)
    with running(busy(), "spin", env=preload(tmp_path)) as target:
        assert f"selfprof ctl {target.pid}" in refusal("-p", target.pid)


def test_a_kernel_thread_is_refused():
    if not os.path.exists("/proc/2/comm") or open("/proc/2/comm").read() != "kthreadd\n":
        pytest.skip("no kernel thread is in sight here")
    assert "is a kernel thread" in refusal("-p", 2)


def test_another_users_process_is_refused():
    need_root()
    with running(busy(), "spin") as target:
        assert "is another user's" in refusal("-p", target.pid, user=ORDINARY_USER)


def test_no_perf_events_is_a_refusal(tmp_path):
    launcher = compile_program("hosts/no_perf.c", tmp_path)
    with running(busy(), "spin") as target:
        done = run([launcher, TOOL, "record", "-p", target.pid], check=False, cwd=tmp_path)
    assert done.returncode == 2 and "needs perf events" in done.stderr


def build(kind, folder):
    source, program = ROOT / "test/programs/busy.c", folder / "app"
    if kind.startswith("go"):
        (folder / "app.go").write_text(GO)
        run([need("go"), "build", *kind.split()[1:], "-o", program, folder / "app.go"],
            env={"GOCACHE": folder / "go", "CGO_ENABLED": 0}, timeout=600)
    else:
        run([need(kind.split()[0]), *kind.split()[1:], *CFLAGS, source, "-o", program])
    return program


@pytest.mark.parametrize("kind", ["gcc -static", "gcc -static-pie", "musl-gcc", "musl-gcc -static", "go",
                                  "go -ldflags=-s -buildmode=pie"])
def test_a_program_that_cannot_be_preloaded_is_recorded_by_itself(kind):
    folder = open_folder()
    done = run([public("selfprof"), "record", "--no-page", "-o", "run", "--", build(kind, folder), 200],
               cwd=folder, user=ORDINARY_USER, check=False)
    assert done.returncode == 7 and done.stderr.count("so it is recorded from outside") == 1
    stacks = folded(folder / "run")
    assert milliseconds(stacks, "^runtime.goexit;.*main.main;main.work;main.burn"
                        if "go" in kind else r"^[^[].*;work;inner;burn") == between(360, 430)
    assert whole_share(stacks) > 0.95 and summary(folder / "run")["processes"][0]["exit_status"] == 7


@pytest.mark.parametrize("starter", ["sh", "bash", "spawn", "env"])
@pytest.mark.parametrize("kind", ["gcc -static", "musl-gcc"])
def test_one_further_down_runs_and_is_named_with_its_time(kind, starter, tmp_path):
    program = build(kind, tmp_path)
    spawn = f"os.posix_spawn('{program}', ['app', '100'], os.environ)"
    starters = {"spawn": [sys.executable, "-c", f"import os; exit(os.waitpid({spawn}, 0)[1] >> 8)"],
                "env": ["env", f"PATH=/missing:{tmp_path}", "app", "100"]}
    command = starters.get(starter, [starter, "-c", f"{program} 100; exit $?"])
    done = selfprof("record", "--no-page", "-o", tmp_path / "run", "--", *command, check=False)
    assert done.returncode == 7
    assert float(re.search(r"app cannot be preloaded; (\S+) ms of CPU time", done.stderr)[1]) == \
        between(200, 240)
    selfprof("record", "--outside", "--no-page", "-o", tmp_path / "outside", "--", *command, check=False)
    assert milliseconds(folded(tmp_path / "outside"), "work;inner;burn") == between(180, 220)


def test_a_musl_program_keeps_the_rest_of_its_preloads(tmp_path):
    (tmp_path / "show.c").write_text('#include <stdio.h>\n#include <stdlib.h>\n'
                                     'int main(void) { puts(getenv("LD_PRELOAD")); }')
    (tmp_path / "none.c").write_text("int none;")
    run([need("musl-gcc"), tmp_path / "show.c", "-o", tmp_path / "show"])
    run(["gcc", "-shared", "-nostdlib", tmp_path / "none.c", "-o", tmp_path / "none.so"])
    environment = preload(tmp_path / "run")
    environment["LD_PRELOAD"] = f"{environment['LD_PRELOAD']} {tmp_path}/none.so"
    assert run(["env", tmp_path / "show"], env=environment).stdout == f"{tmp_path}/none.so\n"


def test_attaches_to_a_storm_harm_nothing_and_leave_readable_dumps():
    """ATTACHES sets how many."""
    chance = random.Random(1)
    with running(busy(), "storm") as target:
        for _ in range(int(os.environ.get("ATTACHES", 12))):
            folder, ending = open_folder(), chance.choice([signal.SIGKILL, signal.SIGINT])
            with recording("--no-report", *chance.choice([[], ["--wall"]]), "-o", folder, "-p",
                           target.pid) as recorder:
                time.sleep(chance.uniform(0, 0.4))
                finish(recorder, ending)
            if ending == signal.SIGINT or len(list(folder.iterdir())) > 1:
                read = summary(folder)
                assert read["warnings"] == [] and target.poll() is None
            shutil.rmtree(folder)
