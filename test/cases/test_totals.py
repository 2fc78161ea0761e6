"""The CPU line agrees with wait4, and what no sample can see is named, once."""
import shutil
import signal

import pytest

from accounting import summary
from harness import (LIBRARY, LINK_LIBRARY, ROOT, TOOL, compile_program, folded, milliseconds, need, preload,
                     run, selfprof, total)
from tolerance import near, near_share
from workloads import measure

PHASES = r"^\[(exec and loader|fork|profiler start|exit|exit of children)\]"


@pytest.fixture(scope="module")
def built(tmp_path_factory):
    folder = tmp_path_factory.mktemp("totals")
    compile_program("programs/constructed.c", folder, "-DLIBRARY", "-shared", "-fPIC", name="libtables.so")
    compile_program("programs/constructed.c", folder, "-L.", "-ltables", f"-Wl,-rpath,{folder}",
                    "-Wl,--no-as-needed", "-lstdc++")
    compile_program("programs/phased.c", folder, "-ldl")
    return folder


def line(profile, topic):
    return " ".join(line["text"] for line in summary(profile)["trust"]["lines"] if line["topic"] == topic)


def record(profile, *command, **options):
    return selfprof("record", "--no-report", "--no-page", "-o", profile, *command, **options)


def many(program, count):
    return ["bash", "-c", f"for i in {{1..{count}}}; do {program}; done; :"]


def test_a_librarys_constructor_is_sampled_and_the_gate_sees_it_grow(built, tmp_path):
    for ms in 1, 300:
        record(tmp_path / str(ms), built / "constructed", 100, env={"MS": ms})
    assert milliseconds(folded(tmp_path / "300"), r"^[^[].*;build_tables;burn") == near(300)
    assert summary(tmp_path / "300")["processes"][0]["command"].endswith("/constructed 100")
    assert selfprof("diff", "--fail-above", "25%", tmp_path / "1", tmp_path / "300",
                    check=False).returncode == 1


@pytest.mark.parametrize("events", ["task-clock", "wall"])
def test_a_program_starts_with_the_signal_mask_that_it_was_given(tmp_path, events):
    def mask(env):
        return run(["grep", "SigBlk", "/proc/self/status"], env=env,
                   preexec_fn=lambda: signal.pthread_sigmask(signal.SIG_SETMASK, [signal.SIGUSR1])).stdout
    assert mask(preload(tmp_path, events=events)) == mask({})


def workload(name, built, folder):
    if name == "one long":
        return [built / "constructed", 400]
    if name == "100 short":
        return many(built / "constructed", 100)
    (folder / "Makefile").write_text(
        f"all: a b c d\na b c d:\n\tgcc -O2 -c -D_GNU_SOURCE -I{ROOT}/test/hosts "
        f"{ROOT}/test/programs/phased.c -o $@.o\n")
    return [need("make"), "-sj2", "-C", folder]


@pytest.mark.parametrize("name", ["one long", "100 short", "parallel build"])
def test_used_is_what_wait4_says_and_the_rest_is_explained(built, tmp_path, name):
    outcome = measure(workload(name, built, tmp_path), preload(tmp_path / "run"))
    trust = summary(tmp_path / "run")["trust"]
    assert outcome.status == 0 and trust["used_cpu_ns"] / 1e9 / outcome.cpu_s == near_share(1, 3)
    assert trust["sampled_cpu_ns"] == total(folded(tmp_path / "run"))
    share, text = trust["sampled_cpu_ns"] / trust["used_cpu_ns"], line(tmp_path / "run", "CPU")
    assert share == near_share(1, 12)
    assert share >= 0.97 or " went to " in text or "in no sample" in text


def test_under_record_each_part_of_a_short_life_has_its_frame(built, tmp_path):
    script = many(built / "constructed", 100)[2] + "; times"
    said = record(tmp_path, "bash", "-c", script).stdout
    seconds = sum(float(word[2:-1].replace(",", ".")) for word in said.split())
    stacks = folded(tmp_path)
    assert summary(tmp_path)["trust"]["used_cpu_ns"] / 1e9 == pytest.approx(seconds, rel=0.03, abs=0.006)
    assert {stack for stack, _ in stacks} >= {"[exec and loader]", "[fork]", "[profiler start]", "[exit]"}
    assert total(stacks, r"^\[exec and loader") > total(stacks, r"^\[fork")


def test_a_child_that_cannot_be_profiled_is_used_time_unless_children_are_left_out(built, tmp_path):
    command = [built / "phased", "early", 100, "run", f"env -i {built}/phased late 300"]
    record(tmp_path / "all", *command)
    assert summary(tmp_path / "all")["trust"]["unrecorded_cpu_ns"] / 1e6 == near(300)
    assert "processes that have no dump here" in line(tmp_path / "all", "CPU")
    record(tmp_path / "alone", "--no-follow", *command)
    assert summary(tmp_path / "alone")["trust"]["used_cpu_ns"] / 1e6 == near(100)


def test_a_profiled_grandchild_behind_an_unprofiled_child_counts_once(built, tmp_path):
    inner = f'LD_PRELOAD={LIBRARY} {built}/phased late 200; :'
    record(tmp_path, built / "phased", "run", f"LD_PRELOAD= sh -c '{inner}'; :")
    assert summary(tmp_path)["trust"]["used_cpu_ns"] / 1e6 == pytest.approx(215, abs=20)


def test_what_a_shell_ran_before_the_run_is_no_part_of_it(built, tmp_path):
    script = f"{built}/phased early 300; LD_PRELOAD={LIBRARY} exec env {built}/phased late 100"
    run(["sh", "-c", script], env={"SELFPROF_OUTPUT": tmp_path})
    assert summary(tmp_path)["trust"]["used_cpu_ns"] / 1e6 == pytest.approx(110, abs=15)


@pytest.mark.parametrize("settings", [{"start": "paused"}, {"delay": "100s"}])
def test_a_recording_that_never_began_is_charged_nothing(built, tmp_path, settings):
    run(many(built / "constructed", 30), env=preload(tmp_path, **settings))
    assert summary(tmp_path)["trust"]["used_cpu_ns"] == 0 and not folded(tmp_path)


def test_a_later_dump_alone_has_neither_the_start_nor_earlier_children(built, tmp_path):
    record(tmp_path, "--rotate", "100ms", built / "phased", "run", f"env -i {built}/phased early 200",
           "late", 250)
    last = max(tmp_path.glob("phased-*.sprof"), key=lambda path: int(path.name.split(".")[1]))
    assert summary(last)["trust"]["used_cpu_ns"] < 130e6 and not total(folded(last), PHASES)
    assert summary(tmp_path)["trust"]["used_cpu_ns"] > 450e6


@pytest.mark.parametrize("name", ["libselfprof.so", "other.so"])
@pytest.mark.parametrize("how", ["preloaded first", "preloaded last", "linked", "opened"])
def test_two_copies_of_the_library_count_once(built, tmp_path, how, name):
    copy = shutil.copy(LIBRARY, tmp_path / name)
    program, env = built / "phased", preload(tmp_path / "run")
    if how == "linked":
        program = compile_program("programs/phased.c", tmp_path, "-ldl", "-Wl,--no-as-needed", *LINK_LIBRARY)
    env["LD_PRELOAD"] = {"preloaded first": f"{copy}:{LIBRARY}", "preloaded last": f"{LIBRARY} {copy}"}.get(
        how, copy)
    run([program, "copy", LIBRARY, "early", 100, "run", f"{program} late 100"], env=env)
    assert milliseconds(folded(tmp_path / "run", "--label", "by=copy"), ";early;") == near(100)
    assert milliseconds(folded(tmp_path / "run"), ";late;") == near(100)


@pytest.fixture(scope="module")
def go_program(tmp_path_factory):
    program = tmp_path_factory.mktemp("go") / "leaves"
    run([need("go"), "build", "-o", program, ROOT / "test/programs/leaves.go"], timeout=600)
    return program


def endings(profile):
    return [(process["ended"], process["exit_status"]) for process in summary(profile)["processes"]]


def test_a_go_program_ends_as_far_as_is_known(go_program, tmp_path):
    assert record(tmp_path / "recorded", go_program, 3, check=False).returncode == 3
    assert endings(tmp_path / "recorded") == [("exited", 3)] and not line(tmp_path / "recorded", "Ended")
    run([go_program, 0], env=preload(tmp_path / "bare"))
    assert endings(tmp_path / "bare") == [("unknown", None)]
    assert "abrupt" not in selfprof("report", "--processes", tmp_path / "bare").stdout


def test_an_exec_that_bypasses_libc_counts_the_earlier_program_once(go_program, tmp_path):
    outcome = measure([go_program, need("true")], preload(tmp_path))
    assert endings(tmp_path) == [("exec", None), ("exited", 0)]
    assert summary(tmp_path)["trust"]["used_cpu_ns"] / 1e9 / outcome.cpu_s == near_share(1, 3)


def test_record_names_the_signal_that_ended_its_command(built, tmp_path):
    run([TOOL, "record", "--no-page", "-o", tmp_path, built / "phased", "signal", 9], check=False)
    assert "ended abruptly, by signal 9" in line(tmp_path, "Ended")
