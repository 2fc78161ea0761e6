"""Names for code made at run time, from perf maps, and stacks through the runtimes that write them."""
import os
import time
from pathlib import Path

import pytest

import pythons
from addresses import dump_at, resolve, stack_of
from harness import folded, need, preload, run, selfprof, total

AT = 0x7e0000001000


@pytest.fixture
def perf_map():
    """The map of this process, which no other can be using."""
    path = Path(f"/tmp/perf-{os.getpid()}.map")
    path.unlink(missing_ok=True)
    yield path
    path.unlink(missing_ok=True)


def names(folder, addresses, *flags, **options):
    found, warnings = resolve(folder, None, addresses, *flags, pid=os.getpid(), **options)
    return {at: stack_of(entry) for at, entry in found.items()}, warnings


def test_the_latest_line_that_covers_an_address_names_it(perf_map, tmp_path):
    perf_map.write_text(f"{AT:x} 100 JS:~old /a b.js\nnonsense\n0x{AT + 16:016x} 0x10 void New.run(int)\r\n")
    assert names(tmp_path, [AT, AT + 16, AT + 32, AT + 0x100]) == (
        {AT: "JS:~old /a b.js", AT + 16: "void New.run(int)", AT + 32: "JS:~old /a b.js"}, "")


def test_sealed_names_outlast_the_map_and_a_later_one(perf_map, tmp_path):
    perf_map.write_text(f"{AT:x} 10 compiled\n")
    dump = dump_at(tmp_path / "1.sprof", None, [AT], pid=os.getpid())
    selfprof("seal", "--at-exit", tmp_path)
    perf_map.write_text(f"{AT:x} 10 another process's\n")
    selfprof("seal", dump)
    perf_map.unlink()
    assert folded(dump, value="samples") == [("compiled", 1)]


@pytest.mark.parametrize("age, reason", [(3600, "older than"), (-3600, "written after")])
def test_the_map_of_another_process_with_that_pid_is_not_used(perf_map, tmp_path, age, reason):
    perf_map.write_text(f"{AT:x} 10 stale\n")
    os.utime(perf_map, (time.time() - age,) * 2)
    found, warnings = names(tmp_path, [AT])
    assert not found and reason in warnings


def test_another_users_map_is_not_used(perf_map, tmp_path):
    if os.geteuid():
        pytest.skip("only root can give a file away")
    perf_map.write_text(f"{AT:x} 10 planted\n")
    os.chown(perf_map, 54321, 54321)
    found, warnings = names(tmp_path, [AT])
    assert not found and "another user" in warnings


def test_another_hosts_map_comes_from_symfs_alone(perf_map, tmp_path):
    perf_map.write_text(f"{AT:x} 10 this host's\n")
    assert not names(tmp_path, [AT], host="elsewhere")[0]
    (tmp_path / "root/tmp").mkdir(parents=True)
    (tmp_path / "root/tmp" / perf_map.name).write_text(f"{AT:x} 10 that host's\n")
    assert names(tmp_path, [AT], "--symfs", tmp_path / "root", host="elsewhere")[0] == {AT: "that host's"}


def test_a_map_that_is_a_fifo_is_a_warning(perf_map, tmp_path):
    os.mkfifo(perf_map)
    found, warnings = names(tmp_path, [AT])
    assert not found and "not a regular file" in warnings


def stacks_of_runtime(folder, command):
    """Of a program that prints its pid, read after its map has been deleted."""
    pid = int(run(command, env=preload(folder / "run"), cwd=folder).stdout)
    try:
        selfprof("seal", folder / "run")
    finally:
        os.unlink(f"/tmp/perf-{pid}.map")
    return folded(folder / "run")


def test_stacks_are_named_and_continue_through_node(tmp_path):
    (tmp_path / "app.js").write_text("""
        function inner(n) { let x = 1; for (let i = 0; i < n; i++) x = (x * 31 + i) | 0; return x; }
        function outer() { let x = 0; for (let i = 0; i < 300; i++) x += inner(1e6); return x; }
        outer();
        console.log(String(process.pid));""")
    flags = ["--perf-basic-prof", "--interpreted-frames-native-stack", "--no-turbo-inlining"]
    stacks = stacks_of_runtime(tmp_path, [need("node"), *flags, "app.js"])
    assert total(stacks, "inner") > 0.2 * total(stacks)
    whole = total(stacks, r"^_start;.*node::Start.*outer [^;]*app\.js.*;[^;]*inner ")
    assert whole > 0.9 * total(stacks, "inner ")


def test_stacks_are_named_and_continue_through_the_jvm(tmp_path):
    (tmp_path / "App.java").write_text("""
        public class App {
            static int inner(int n) { int x = 1; while (n-- > 0) x = x * 31 + (x >> 3); return x; }
            static int outer() { int x = 0; for (int i = 0; i < 10; i++) x += inner(1000 + i); return x; }
            public static void main(String[] words) {
                int x = 0;
                for (int i = 0; i < 40000; i++) x += outer();
                System.out.println(x == 7 ? 0 : ProcessHandle.current().pid());
            }
        }""")
    flags = ["-XX:+PreserveFramePointer", "-XX:+UnlockDiagnosticVMOptions", "-XX:+DumpPerfMapAtExit",
             "-XX:-Inline"]
    if run([need("java"), *flags, "-XX:-DumpPerfMapAtExit", "-version"], check=False).returncode:
        pytest.skip("this JVM writes no perf map")
    run([need("javac"), "App.java"], cwd=tmp_path)
    stacks = stacks_of_runtime(tmp_path, [need("java"), *flags, "-cp", ".", "App"])
    assert total(stacks, r"App\.inner") > 0.2 * total(stacks)
    assert total(stacks, r"clone.*JavaMain.*App\.outer.*App\.inner") > 0.8 * total(stacks, r"App\.inner")


def test_stacks_are_named_and_continue_through_python(tmp_path):
    python = pythons.python("3.13")
    if pythons.config("3.13", "PY_HAVE_PERF_TRAMPOLINE") != "1":
        pytest.skip("this Python has no -X perf")
    (tmp_path / "app.py").write_text("import os\n"
                                     "def inner():\n    for i in range(1000000): i * i\n"
                                     "def outer():\n    for _ in range(10): inner()\n"
                                     "outer()\nprint(os.getpid())\n")
    stacks = stacks_of_runtime(tmp_path, [python, "-X", "perf", "app.py"])
    assert total(stacks, "^_start;.*py::<module>:.*py::outer:.*py::inner:") > 0.7 * total(stacks)
