"""SELFPROF_SIGNAL=TRAP. The hosts run with it too: see test_hosts.py."""
import platform
import re

import pytest

import hostrun
from accounting import summary
from harness import folded, milliseconds, need, preload, run, selfprof, total
from probes import need_perf
from tolerance import near


@pytest.fixture
def sigtrap():
    need_perf()
    if tuple(map(int, re.findall(r"\d+", platform.release())[:2])) < (6, 11):
        pytest.skip("the kernel is older than 6.11")


def host(name, folder):
    return hostrun.build(hostrun.hosts()[name], folder)


def test_overflows_come_by_sigtrap(sigtrap, tmp_path):
    """The program takes one behind the library's back."""
    (tmp_path / "app.c").write_text("""
        #include <signal.h>
        #include <stdio.h>
        #include <sys/syscall.h>
        int main(void) {
            unsigned long trap = 1 << (SIGTRAP - 1); siginfo_t info; struct timespec none = {0};
            long (*direct)(long, ...) = dlsym(dlopen("libc.so.6", RTLD_LAZY), "syscall");
            direct(SYS_rt_sigprocmask, SIG_BLOCK, &trap, 0, 8);
            for (int tries = 0; tries < 1000; tries++) {
                for (volatile int i = 0; i < 300000; i++) {}
                while (direct(SYS_rt_sigtimedwait, &trap, &info, &none, 8) > 0)
                    if (info.si_code != SI_TIMER) return printf("%d", info.si_code) < 0;
            }
        }""")
    run(["gcc", "-include", "dlfcn.h", "app.c", "-o", "app", "-ldl"], cwd=tmp_path)
    done = run([tmp_path / "app"], env=preload(tmp_path / "run", signal="TRAP"))
    assert (done.stdout, done.stderr) == ("6", "")  # TRAP_PERF


def test_the_report_names_the_delivery_and_says_when_the_host_took_sigtrap(sigtrap, tmp_path):
    for name, taken in ("split", False), ("own_sigtrap", True):
        run([host(name, tmp_path)], env=preload(tmp_path / f"{name}.run", signal="sigtrap"))
        assert "come by SIGTRAP" in selfprof("report", "--trust", tmp_path / f"{name}.run").stdout
        assert ("uses SIGTRAP itself" in " ".join(summary(tmp_path / f"{name}.run")["notes"])) == taken


def test_several_events_share_sigtrap(sigtrap, tmp_path):
    run([host("split", tmp_path)],
        env=preload(tmp_path / "run", signal="TRAP", events="task-clock,page-faults/period=1/,wall"))
    assert milliseconds(folded("-e", "task-clock", tmp_path / "run"), "main;large;burn") == near(600)
    assert total(folded("-e", summary(tmp_path / "run")["events"][1]["name"], tmp_path / "run")) > 0


@pytest.mark.parametrize("cause, settings", [
    ("under a debugger", {}), ("before Linux 6.11", {"without": "remove-on-exec"}),
    ("without perf events", {"source": "timer"})])
def test_sigio_stands_in_with_one_line(cause, settings, tmp_path):
    need_perf()
    given = preload(tmp_path / "run", signal="TRAP", **settings)
    command = ["env", *(f"{name}={value}" for name, value in given.items()), host("split", tmp_path)]
    if not settings:
        command = [need("gdb"), "-nx", "-batch", "-ex", "run", "--args", *command]
    assert re.findall("SIGTRAP.*", run(command).stderr) == [
        f"SIGTRAP is not used {cause}, so samples come by SIGIO"]
    assert milliseconds(folded(tmp_path / "run"), "main;large;burn") == near(600, ticks="source" in settings)
    report = selfprof("report", "--trust", tmp_path / "run").stdout
    assert "come by SIGTRAP" not in report and "came by SIGIO" in report
