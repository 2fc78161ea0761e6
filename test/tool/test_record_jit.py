"""`selfprof record` has Node and Java name their code, and leaves none of their files behind."""
import json
import re
from pathlib import Path

import pytest

from harness import folded, need, preload, run, selfprof, total
from tolerance import between

APP_JS = """
function fib(n) { return n < 2 ? n : fib(n - 1) + fib(n - 2); }
const start = process.cpuUsage();
while (process.cpuUsage().user < 700e3 + 6 * (start.user + start.system)) fib(25);
console.log(String(process.pid));"""
APP_JAVA = """
public class App {
    static int fib(int n) { return n < 2 ? n : fib(n - 1) + fib(n - 2); }
    public static void main(String[] words) {
        int x = 0;
        for (int i = 0; i < 400; i++) x += fib(30);
        System.out.println(x == 7 ? 0 : ProcessHandle.current().pid());
    }
}"""
SHOW = 'echo "$NODE_OPTIONS|$JAVA_TOOL_OPTIONS"'


def record(folder, *words, **options):
    return selfprof("record", "-o", "run", "--no-page", *words, cwd=folder, **options)


def need_java_with_maps():
    if run([need("java"), "-XX:+UnlockDiagnosticVMOptions", "-XX:-DumpPerfMapAtExit", "-version"],
           check=False).returncode:
        pytest.skip("this JVM writes no perf map")


def named_share(folder, pattern):
    stacks = folded(folder / "run")
    return total(stacks, pattern + r"[^;]*(;\[kernel\])?$") / total(stacks)


def test_node_has_its_names_sealed_in_and_leaves_no_file(tmp_path):
    (tmp_path / "app.js").write_text(APP_JS)
    done = record(tmp_path, need("node"), "app.js")
    assert done.stderr.count("to NODE_OPTIONS") == 1 and "JAVA" not in done.stderr
    assert sorted(path.name for path in tmp_path.iterdir()) == ["app.js", "run"]
    assert not Path(f"/tmp/perf-{int(done.stdout)}.map").exists()
    selfprof("seal", tmp_path / "run")
    assert named_share(tmp_path, r"fib [^;]*app\.js") == between(0.7)


def test_java_has_its_names_sealed_in_and_leaves_no_file(tmp_path):
    (tmp_path / "App.java").write_text(APP_JAVA)
    need_java_with_maps()
    run([need("javac"), "App.java"], cwd=tmp_path)
    done = record(tmp_path, need("java"), "App")
    assert done.stderr.count("to JAVA_TOOL_OPTIONS") == 1 and "NODE" not in done.stderr
    assert sorted(path.name for path in tmp_path.iterdir()) == ["App.class", "App.java", "run"]
    assert not Path(f"/tmp/perf-{int(done.stdout)}.map").exists()
    assert named_share(tmp_path, r"App\.fib") == between(0.6)


def test_node_under_npm_has_its_names_and_leaves_no_file(tmp_path):
    (tmp_path / "src").mkdir()
    (tmp_path / "src/app.js").write_text(APP_JS)
    (tmp_path / "package.json").write_text(json.dumps({"scripts": {"start": "cd src && node app.js"}}))
    record(tmp_path, need("npm"), "--offline", "--no-update-notifier", "--logs-max=0", "start",
           env={"HOME": tmp_path})
    assert total(folded(tmp_path / "run"), r"fib [^;]*app\.js") and not list(tmp_path.rglob("*.log"))


def test_node_sees_no_log_and_prints_none_where_its_folder_takes_no_files(tmp_path):
    script = """const {Worker} = require("worker_threads");
                console.log(fs.readdirSync(".").join());
                process.chdir("/proc"); new Worker("", {eval: true});"""
    assert record(tmp_path, need("node"), "-e", script).stdout == "run\n"


def test_a_log_that_the_user_asked_for_is_written(tmp_path):
    record(tmp_path, need("node"), "--prof", "-e", "0")
    assert "profiler,begin" in next(tmp_path.glob("isolate-*-v8.log")).read_text().replace('"', "")


def test_java_still_refuses_a_misspelt_flag_of_the_users(tmp_path):
    need_java_with_maps()
    done = record(tmp_path, need("java"), "-XX:+UseZGCC", "-version", check=False)
    assert done.returncode == 1 and "Unrecognized VM option 'UseZGCC'" in done.stderr


def test_a_map_that_the_user_asked_for_stays(tmp_path):
    pid = int(record(tmp_path, need("node"), "--perf-basic-prof", "-p", "String(process.pid)").stdout)
    Path(f"/tmp/perf-{pid}.map").unlink()


def test_a_plain_preload_changes_no_variable_and_its_report_gives_the_command(tmp_path):
    empty = {"NODE_OPTIONS": "", "JAVA_TOOL_OPTIONS": ""}
    assert run(["sh", "-c", SHOW], env=preload(tmp_path / "shell") | empty).stdout == "|\n"
    (tmp_path / "app.js").write_text(APP_JS)
    run([need("node"), "app.js"], env=preload(tmp_path / "run"), cwd=tmp_path)
    report = selfprof("report", "run", cwd=tmp_path).stdout
    command = re.search(r"^    (.* record --jit on -- \S*node app.js)$", report, re.M)[1]
    assert "debug symbols" not in report
    assert re.search(r"\bfib .*app\.js", run(["sh", "-c", command], cwd=tmp_path).stderr)


@pytest.mark.parametrize("words, script, node, java", [
    (["./tool"], "", False, False),
    (["--jit", " ON", "./tool"], "", True, True),
    (["./mvnw"], "", False, True),
    (["--jit", "off", "./mvnw"], "", False, False),
    (["timeout", "60", "./npx"], "", True, False),
    (["./tool"], 'exit\n"$JAVA_HOME/bin/java"', False, True),
    (["./tool"], "exit\n  exec node app.js", True, False),
    (["./tool"], "# one node of the cluster runs java", False, False)])
def test_flags_are_added_for_a_launcher_before_the_users_own(tmp_path, words, script, node, java):
    (tmp_path / words[-1]).write_text(f"#!/bin/sh\n{SHOW}\n{script}\n")
    (tmp_path / words[-1]).chmod(0o755)
    done = record(tmp_path, *words, env={"NODE_OPTIONS": "--mine", "JAVA_TOOL_OPTIONS": "-Xmine"})
    for_node, for_java = done.stdout.strip().split("|")
    assert re.fullmatch(("--perf-basic-prof .*" if node else "") + "--mine", for_node)
    assert re.fullmatch((r".*-XX:\+DumpPerfMapAtExit " if java else "") + "-Xmine", for_java)
    assert done.stderr.count("selfprof: added") == (node or java)


def test_a_bad_choice_is_refused(tmp_path):
    done = record(tmp_path, "--jit", "maybe", "true", check=False)
    assert done.returncode == 2 and "try on, off or auto" in done.stderr


def test_a_child_with_address_sanitizer_still_starts(tmp_path):
    (tmp_path / "empty.c").write_text("int main(void) { return 0; }")
    if run(["gcc", "-fsanitize=address", "empty.c"], cwd=tmp_path, check=False).returncode:
        pytest.skip("gcc has no AddressSanitizer")
    record(tmp_path, "--jit", "on", "./a.out", env={"ASAN_OPTIONS": "detect_leaks=0"})
