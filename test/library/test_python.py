"""Python frames among the native ones, on each CPython that is installed."""
import json
import re
import signal
from pathlib import Path

import pytest

from harness import ROOT, compile_program, folded, milliseconds, preload, run, selfprof, total
from pythons import SCRIPTS, SYSTEM, config, each_python, minor, python, record_script, script_stacks
from tolerance import between, near

NATIVE = r"(;[^;(]+)"


def share(stacks, pattern, of):
    return total(stacks, pattern) / total(stacks, of)


@each_python
def test_python_and_c_stand_in_call_order_and_a_sleep_is_under_its_function(version, tmp_path):
    slept = float(record_script(version, tmp_path, "mixed.py", events="wall").stdout)
    stacks = folded(tmp_path)
    # Where the interpreter is stripped, the sort has no name.
    sort = ";list_sort_impl" if total(stacks, "builtin_sorted") else NATIVE
    caller = rf"^_start{NATIVE}+;<module> \(mixed.py\){NATIVE}*;caller \(mixed.py\)"
    assert share(stacks, rf"{caller}{NATIVE}*{sort}{NATIVE}+;f \(mixed.py\)", r";f \(") > 0.99
    squeeze = rf";(Thread\.)?run \(threading.py\){NATIVE}*;squeeze \(mixed.py\)"
    assert share(stacks, rf"{squeeze}{NATIVE}+;deflate(;|$)", ";deflate(;|$)") > 0.99
    assert milliseconds(folded("--event", "task-clock", tmp_path), "squeeze.*deflate") == between(230, 360)
    assert milliseconds(stacks, r";nap \(mixed.py\);.*\[(blocked: |runnable)") == near(slept, ticks=True)
    script = folded("--frames", "script", "--event", "task-clock", tmp_path)
    assert share(script, r"^<module> \(mixed.py\);caller \(mixed.py\);((builtin_sorted|list_sort\w*);)*f \(",
                 r";f \(") > 0.99
    assert total(script, r"squeeze.*deflate") and not total(script, r"\.py\).*_?PyEval_")


@each_python
def test_samples_agree_with_pythons_own_account_of_the_stack(version, tmp_path):
    truths = json.loads(record_script(version, tmp_path, "known_stacks.py", 7, freq="10k").stdout)
    counts = {"right": 0, "marked": 0}
    for (marker, frames), count in script_stacks(tmp_path).items():
        names = [name for name, _, _ in frames]
        if "busy" not in names:
            counts["marked"] += count * bool(marker and {"tiny", "counted"} & set(names))
        elif marker:
            counts["marked"] += count
        else:
            leaf = names.index("busy") - 1
            assert [list(frame) for frame in frames[:leaf]] == truths[names[leaf]]
            assert frames[leaf][2] == 3 and names[leaf + 2:] in ([], ["tiny"], ["counted"])
            counts["right"] += count
    assert len(truths) == 40 and counts["right"] > 100
    assert counts["marked"] <= 1 or counts["marked"] / counts["right"] == between(0, 0.001)


@each_python
def test_the_offsets_are_those_of_cpythons_headers(version, tmp_path):
    headers = Path(config(version, "INCLUDEPY"))
    if not (headers / "internal/pycore_runtime.h").exists():
        pytest.skip(f"{headers} has no internal headers")
    run(["gcc", "-w", f"-I{headers}", "-x", "c", SCRIPTS / "layout.c.in", "-o", tmp_path / "layout"])
    true = dict(line.split() for line in run([tmp_path / "layout"]).stdout.splitlines())
    rows = re.findall(r"VERSIONS\(([A-Z_]+),([ \d,]+)\)", (ROOT / "common/python/layout.c").read_text())
    listed = {name: numbers.split(",")[minor(version) - 10].strip() for name, numbers in rows}
    if minor(version) == 12:  # it grew a little after 3.12.0, and only bounds a search
        del listed["INTERPRETER_SIZE"]
    assert listed == dict.fromkeys(listed, "0") | true


@each_python
def test_code_at_a_reused_address_does_not_inherit_a_name(version, tmp_path):
    reused = int(record_script(version, tmp_path, "endless_code.py", freq="5k").stdout)
    pairs = {pair for stack, _ in folded("--frames", "script", tmp_path)
             for pair in re.findall(r"made_(\d+) \(<string>\);witness_(\d)", stack)}
    assert len(pairs) > 100 and all(made[-1] == witness for made, witness in pairs)
    assert reused > 100


def test_memory_stays_flat_while_code_is_made_without_end(tmp_path):
    grown_kb = int(record_script(SYSTEM, tmp_path, "many_names.py", freq="5k").stdout)
    stacks = folded("--frames", "script", tmp_path)
    files = {file for stack, _ in stacks for file in re.findall(r"\((\d+_\d.py)\)", stack)}
    # Each half makes 6 MB of names. The tables' last pages may be touched only in the second.
    assert len(files) > 1000 and grown_kb < 500 and not total(stacks, r"\[unknown\]")
    assert all(len(set(re.findall(r"\((\d+)_\d.py\)", stack))) <= 1 for stack, _ in stacks)


@each_python
def test_waiting_for_the_gil_is_its_own_kind_and_its_holder_is_shown(version, tmp_path):
    record_script(version, tmp_path, "gil.py", events="wall")
    stacks = folded("--frames", "script", tmp_path)
    assert total(stacks, r"locked_out.*\[blocked: GIL\]") < 0.3 * total(stacks, "locked_out")
    report = selfprof("report", tmp_path).stdout
    busy, _, idle = report.partition("Idle or joining")
    assert re.search(r" lock .*locked_out \(gil.py\)", busy) and "get (queue.py)" in idle
    if version.endswith("t"):
        assert not total(stacks, "GIL")
        return
    assert milliseconds(stacks, r"starved \(gil.py\).*\[blocked: GIL\]$") == between(450)
    assert "waiting for the GIL" in report
    holders = folded("--event", "lock-holder", "--label", "lock=GIL", "--frames", "script", tmp_path)
    assert milliseconds(holders, r"hog \(gil.py\).*usleep") == between(340)
    assert milliseconds(holders, r"compute \(gil.py\)") == between(80)
    activities = json.loads(selfprof("export", "--format", "json", tmp_path).stdout)["activities"]
    assert "gil" in [activity["kind"] for activity in activities]


def test_each_process_has_a_gil_of_its_own_and_a_wildcard_selects_them_all(tmp_path):
    run(["sh", "-c", '"$@"; "$@"', "sh", python(SYSTEM), "-B", SCRIPTS / "gil.py"],
        env=preload(tmp_path, events="wall"))
    first, second = set(re.findall(r"GIL of \d+", selfprof("report", "--waits", tmp_path).stdout))
    for name, least in (first, 340), (second, 340), ("GIL*", 680):
        holders = folded("--event", "lock-holder", "--label", f"lock={name}", "--frames", "script", tmp_path)
        assert milliseconds(holders, r"hog \(gil.py\).*usleep") == between(least)


@each_python
def test_coroutines_that_an_exception_passes_through_stand_in_order(version, tmp_path):
    record_script(version, tmp_path, "scenes.py", "thrown")
    stacks = folded(tmp_path)
    # The task is native code, which the event loop calls and which calls the coroutines.
    order = (rf"^_start;.*_run \(events.py\){NATIVE}+;[^;]*main \([^;]*;[^;]*handler \([^;]*"
             rf"{NATIVE}+;[^;]*fetch \(")
    assert share(stacks, order + ".*spin", r";spin \(") > 0.99


@pytest.mark.parametrize("version", ["3.11.0", SYSTEM, "3.10", "3.12", "3.14"])
def test_code_that_dies_as_its_function_returns_harms_nothing(version, tmp_path):
    record_script(version, tmp_path, "scenes.py", "dying_code")
    assert milliseconds(folded(tmp_path), r"spin \(scenes.py\)") == between(150)


@each_python
def test_forked_and_spawned_children_have_their_frames(version, tmp_path):
    record_script(version, tmp_path, "scenes.py", "children")
    stacks = folded("--frames", "script", tmp_path)
    for start in r"children \(scenes.py\).*popen_fork", "spawn_main":
        assert milliseconds(stacks, rf"^<module>.*{start}.*;in_child \(scenes.py\);spin ") == near(150)


@each_python
def test_a_host_that_loads_python_late_and_unloads_it_has_its_frames(version, tmp_path):
    libraries = sorted(Path(config(version, "LIBDIR")).glob(f"libpython{config(version, 'LDVERSION')}.so*"))
    if not libraries:
        pytest.skip("this Python has no shared library")
    host = compile_program("programs/embeds_python.c", tmp_path, "-ldl")
    # Reading the clock is system time, which comes in ticks, so the loop does mostly other work.
    script = ("from time import thread_time as now\n"
              "def guest(end):\n while now() < end: sum(range(10000))\nguest(now()+.2)")
    env = preload(tmp_path / "run") | {"PYTHONHOME": config(version, "prefix")}
    assert run([host, libraries[0], script], env=env).stdout == "done\n"
    stacks = folded(tmp_path / "run")
    assert milliseconds(stacks, r";run_python;.*;<module> \(<string>\);(.*;)?guest \(<string>\)") == near(200)
    assert milliseconds(stacks, "^_start.*;main;burn") == near(100)


def test_a_program_that_is_linked_with_python_and_copies_its_variables_has_its_frames(tmp_path):
    library = Path(config(SYSTEM, "LIBDIR")) / config(SYSTEM, "INSTSONAME")
    if not library.exists():
        pytest.skip(f"{library} is not installed")
    (tmp_path / "host.c").write_text("""
        extern char PyCode_Type[], PyUnicode_Type[], _PyRuntime[];
        int Py_BytesMain(int, char **);
        char *volatile used;
        int main(int argc, char **argv) {
            used = PyCode_Type, used = PyUnicode_Type, used = _PyRuntime;
            return Py_BytesMain(argc, argv);
        }""")
    run(["gcc", "-fno-pic", "-no-pie", "host.c", library, "-o", "host"], cwd=tmp_path)
    assert "COPY" in run(["readelf", "-r", tmp_path / "host"]).stdout
    run([tmp_path / "host", "-B", SCRIPTS / "scenes.py", "spin"], env=preload(tmp_path / "run"))
    assert milliseconds(folded(tmp_path / "run"), r"^_start.*;main;.*;spin \(scenes.py\)") == near(150)


@each_python
def test_a_second_interpreter_stands_under_the_call_that_entered_it(version, tmp_path):
    if run([python(version), "-c", "import _testcapi"], check=False).returncode:
        pytest.skip("this Python has no _testcapi")
    record_script(version, tmp_path, "scenes.py", "second_interpreter")
    stacks = folded("--frames", "script", tmp_path)
    assert share(stacks, r"^<module> \(scenes.py\);second_interpreter .*;<module> \(<string>\);inside ",
                 ";inside ") > 0.99


@pytest.mark.parametrize("version", [SYSTEM, "3.10", "3.14t"])
def test_names_in_any_script_and_of_any_length_and_lines_far_into_a_file(version, tmp_path):
    for scene in "odd_names", "long_table":
        record_script(version, tmp_path, "scenes.py", scene)
    callers = {frames[-2] for _, frames in script_stacks(tmp_path) if frames and frames[-1][0] == "spin"}
    assert {caller[:2] for caller in callers} == {
        ("größe", "/é.py"), ("関数", "/\\xff\U0001f600.py"), ("n" * 252 + "end", "f" * 1024),
        ("<module>", "long.py")}
    assert ("<module>", "long.py", 5001) in callers


@pytest.mark.parametrize("version", [SYSTEM, "3.10", "3.14"])
def test_a_deep_stack_is_whole_or_is_marked_as_cut(version, tmp_path):
    record_script(version, tmp_path / "whole", "scenes.py", "deep")
    assert milliseconds(folded("--frames", "script", tmp_path / "whole"),
                        r"^<module> \(scenes.py\)(;deep \(scenes.py\)){301};spin ") == near(150)
    record_script(version, tmp_path / "cut", "scenes.py", "deep", depth=100)
    assert milliseconds(folded("--frames", "script", tmp_path / "cut"),
                        r"^\[cut\](;deep \(scenes.py\)){15,99};spin ") == near(150)


def test_names_survive_sigkill(tmp_path):
    assert record_script(SYSTEM, tmp_path, "scenes.py", "killed", check=False).returncode == -signal.SIGKILL
    assert milliseconds(folded(tmp_path), r"killed \(scenes.py\);spin \(scenes.py\)") == near(150)


def test_each_dump_of_a_rotation_has_the_names_of_its_samples_and_waits(tmp_path):
    record_script(SYSTEM, tmp_path, "scenes.py", "rotating", events="wall", rotate="100ms")
    named = [dump for dump in tmp_path.glob("*.sprof") if total(folded(dump), r"rotating \(scenes.py\)")]
    assert len(named) >= 6 and not total(folded("--frames", "script", tmp_path), r"\[unknown\]")


def test_a_chain_that_leads_nowhere_is_marked_and_harms_nothing(tmp_path):
    version = SYSTEM if minor(SYSTEM) == 11 else "3.11"
    assert record_script(version, tmp_path, "vandal.py").stdout == "survived\n"
    stacks = folded(tmp_path)
    assert milliseconds(stacks, r"^\[(incomplete|cut)\].*damaged \(vandal.py\)") == near(350)
    assert milliseconds(stacks, r"^_start.*;<module> \(vandal.py\);intact ") == near(100)
    assert "half built" in selfprof("report", tmp_path).stdout


def test_an_unknown_version_gives_native_frames_and_one_line(tmp_path):
    record_script("3.9", tmp_path, "scenes.py", "spin")
    stacks = folded(tmp_path)
    assert not total(stacks, r"\.py\)") and milliseconds(stacks, "_PyEval_EvalFrameDefault") > 100
    assert selfprof("report", tmp_path).stdout.count("Python frames are not shown: this Python is older") == 1


def test_a_later_version_gives_one_line(tmp_path):
    (tmp_path / "future.c").write_text("""
        #include "host.h"
        const unsigned long Py_Version = 0x036300f0;
        void PyEval_EvalCode(void) { burn(100); }
        int main(void) { PyEval_EvalCode(); }""")
    run([compile_program(tmp_path / "future.c", tmp_path, "-rdynamic")], env=preload(tmp_path / "run"))
    assert "this is Python 3.99" in selfprof("report", tmp_path / "run").stdout


def test_samples_keep_their_frames_where_the_kernel_will_not_copy_memory(tmp_path):
    (tmp_path / "refuse.c").write_text("""
        #include <errno.h>
        #include <linux/filter.h>
        #include <linux/seccomp.h>
        #include <sys/prctl.h>
        #include <sys/syscall.h>
        #include <unistd.h>
        int main(int argc, char **argv) {
            struct sock_filter rules[] = {
                BPF_STMT(BPF_LD | BPF_W | BPF_ABS, 0),
                BPF_JUMP(BPF_JMP | BPF_JEQ, SYS_process_vm_readv, 0, 1),
                BPF_STMT(BPF_RET, SECCOMP_RET_ERRNO | EPERM),
                BPF_STMT(BPF_RET, SECCOMP_RET_ALLOW)};
            if (prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) ||
                prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER, &(struct sock_fprog){4, rules}))
                return 77;
            return execv(argv[1], argv + 1);
        }""")
    launcher = compile_program(tmp_path / "refuse.c", tmp_path)
    if run([launcher, "/bin/true"], check=False).returncode == 77:
        pytest.skip("this machine takes no seccomp filter")
    run([launcher, python(SYSTEM), "-B", SCRIPTS / "scenes.py", "rotating"],
        env=preload(tmp_path / "run", events="wall"))
    stacks = folded("--event", "task-clock", tmp_path / "run")
    assert milliseconds(stacks, r"^_start.*;rotating \(scenes.py\);spin ") == near(300)
    assert "Waits have no Python frames" in selfprof("report", tmp_path / "run").stdout


def test_python_frames_can_be_turned_off(tmp_path):
    record_script(SYSTEM, tmp_path, "scenes.py", "deep", python="off")
    assert total(folded(tmp_path), "_PyEval_") and not total(folded(tmp_path), r"\.py\)")


def test_a_program_whose_start_has_no_unwind_data_has_whole_stacks(tmp_path):
    """As conda-forge's older builds of Python have none."""
    start = Path(run(["gcc", "-print-file-name=Scrt1.o"]).stdout.strip())
    run(["objcopy", "--remove-section=.eh_frame", start, tmp_path / "Scrt1.o"])
    (tmp_path / "old.c").write_text('#include "host.h"\nint main(void) { burn(100); }')
    program = compile_program(tmp_path / "old.c", tmp_path, f"-B{tmp_path}", "-pie")
    run([program], env=preload(tmp_path / "run"))
    assert milliseconds(folded(tmp_path / "run"), "^_start;.*main;burn") == near(100)
