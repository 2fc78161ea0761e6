"""The findings that end the overview: each where it should speak and where it should not, and its command."""
import re

import pytest

from dumps import KERNEL, MS, Dump
from harness import compile_program, preload, run, selfprof
from probes import need_perf


def findings(*arguments, **options):
    """(sentence, command) pairs."""
    return re.findall(r"^(\d+% of the time .*):\n    (.*)$", selfprof("report", *arguments, **options).stdout,
                      re.M)


def paste(command, folder):
    return run(["sh", "-c", command], cwd=folder)


@pytest.fixture(scope="module")
def program(tmp_path_factory):
    return compile_program("programs/planted.cc", tmp_path_factory.mktemp("planted"))


@pytest.mark.parametrize("work, words, answer", [
    ("sleep", "off the CPU", "usleep"), ("churn", "in the allocator", "churn"),
    ("throw", "in throwing exceptions", "refuse"), ("pages", "page faults", "touch_pages"),
    ("kernel", "in the kernel. ", "read_noise"), ("symbols", "looking up their symbols", "look_up")])
def test_a_real_cause_is_named_and_the_pasted_command_shows_where(program, work, words, answer, tmp_path):
    if work == "pages":
        need_perf()
    folder = tmp_path / "it's a run"
    run([program, work], env=preload(folder), cwd=program.parent)
    [command] = [command for sentence, command in findings(folder, cwd=tmp_path) if words in sentence]
    done = paste(command, tmp_path)
    assert answer in done.stdout + done.stderr


@pytest.mark.parametrize("work", ["compute", "lock", "sort"])
def test_a_program_that_computes_hears_nothing(program, work, tmp_path):
    run([program, work], env=preload(tmp_path))
    assert findings(tmp_path) == []


def test_code_without_lines_or_without_names_is_said_to_be(tmp_path):
    for flag, words, answer in ("-g0", "without -g", "compute"), ("-s", "no names", "libc.so.6"):
        built = compile_program("programs/planted.cc", tmp_path, flag, name=f"built{flag}")
        run([built, "compute"], env=preload(tmp_path / f"run{flag}"))
        [(sentence, command)] = findings(tmp_path / f"run{flag}")
        assert words in sentence and answer in paste(command, tmp_path).stdout


def test_many_short_programs_hear_of_the_loader(program, tmp_path):
    selfprof("record", "-o", tmp_path, "--", "sh", "-c", f"for i in $(seq 200); do {program} quit; done")
    [command] = [command for sentence, command in findings(tmp_path) if "dynamic loader" in sentence]
    assert "planted" in paste(command, tmp_path).stdout


def synthetic(folder, stacks, **header):
    dump = Dump(**header)
    for stack, count in stacks.items():
        dump.sample(stack.removesuffix("!"), count, bits=KERNEL if stack.endswith("!") else 0)
    return dump.write(folder / "a.sprof").parent


def sentences(*arguments):
    """The made-up code has no lines, which is beside the point."""
    return [sentence.split(". To see")[0] for sentence, _ in findings(*arguments) if "-g" not in sentence]


@pytest.mark.parametrize("stacks, header, expected", [
    ({"main;malloc": 20, "main;free": 20, "main": 60}, {}, ["40% of the time is in the allocator"]),
    ({"main;malloc": 100, "main;tree_free": 400, "main": 500}, {}, []),
    ({"main;malloc": 10}, {}, []),
    ({"main;__cxa_throw;_Unwind_RaiseException": 50, "main": 950}, {}, []),
    ({"main;dlsym": 100, "main": 900}, {}, []),
    ({"main;pthread_mutex_lock!": 400, "main": 600}, {},
     ["40% of the time is in locks that threads compete for"]),
    ({"main;pthread_mutex_lock": 400, "main": 600}, {}, []),
    ({"main;write!": 400, "main": 600}, {"page_faults": 300}, ["40% of the time is in the kernel"]),
    ({"main;write!": 250, "main": 750}, {}, []),
    ({"main!": 400, "main": 600}, {"page_faults": 300000},
     ["40% of the time is in the kernel, which handled 300,000 page faults"]),
    ({"main": 44}, {"last": 2044 * MS},
     ["98% of the time is off the CPU, and not in this profile: 44.0 ms of CPU in 2.04 s"]),
    ({"main": 10}, {"last": 80 * MS}, [])])
def test_each_rule_speaks_only_past_its_threshold(stacks, header, expected, tmp_path):
    assert sentences(synthetic(tmp_path, stacks, **header)) == expected


def test_on_a_busy_machine_only_a_program_that_waits_hears_of_wall(tmp_path):
    def heard(name, stacks, times):
        dump = Dump(last=2000 * MS, preemptions=300)
        for stack, at in zip(stacks, times):
            dump.sample(stack, at=at * MS)
        (tmp_path / name).mkdir()
        return sentences(dump.write(tmp_path / name / "a.sprof"))

    waits = ["75% of the time is off the CPU, and not in this profile: 500 ms of CPU in 2.00 s"]
    assert heard("queues", ["main"] * 500, range(4, 2001, 4)) == []
    assert heard("naps", ["main"] * 497 + ["main;clock_nanosleep"] * 3, range(4, 2001, 4)) == waits
    assert heard("blocks once", ["main"] * 500, range(2, 1001, 2)) == waits


def four_workers(folder, stack="work", elapsed=2000, in_turn=False, **header):
    """Each uses 500 ms of CPU time: evenly over its life, or in a quarter of it."""
    dump = Dump(last=elapsed * MS, **header)
    for worker in range(4):
        dump.thread(2 + worker, "worker", at=0)
        for i in range(1, 501):
            dump.sample(stack, at=(500 * worker + i) * MS if in_turn else i * elapsed * MS // 500)
    return dump.write(folder / "a.sprof")


@pytest.mark.parametrize("shape, speaks", [
    ({"preemptions": 10}, True), ({"preemptions": 700, "in_turn": True}, True), ({"preemptions": 700}, False),
    ({"elapsed": 1000}, False), ({"elapsed": 16000, "preemptions": 700}, False),
    ({"preemptions": 700, "stack": "work;pthread_mutex_lock"}, True),
    ({"stack": "runtime.goexit;main.work"}, False)])
def test_threads_that_take_turns_hear_of_wall_and_those_that_share_cpus_do_not(shape, speaks, tmp_path):
    expected = ["75% of the time is off the CPU, in 4 threads that together used 1.0 CPUs"]
    assert sentences(four_workers(tmp_path, **shape)) == (expected if speaks else [])


def test_one_command_is_suggested_once(tmp_path):
    folder = synthetic(tmp_path, {"main;pthread_mutex_lock!": 100}, last=2000 * MS)
    assert sentences(folder) == ["100% of the time is in locks that threads compete for"]


def test_the_three_weightiest_are_given_and_none_for_a_narrowed_view(tmp_path):
    stacks = {"main;malloc": 160, "main;__cxa_throw": 170, "main;dlopen": 180, "main;write!": 490}
    folder = synthetic(tmp_path, stacks)
    found = findings("--mine", "nothing", folder)
    assert [sentence[:3] for sentence, _ in found] == ["49%", "18%", "17%"]
    assert all("--mine nothing" in command for _, command in found)
    assert findings("--focus", "main", folder) == findings("--functions", folder) == []


@pytest.mark.parametrize("arguments, ending", [
    (["app", "two words", "$HOME"], "-- app 'two words' '$HOME'"), (["app", "line\nbreak"], "-- COMMAND"),
    (["app", "x" * 2042], "-- COMMAND")])
def test_the_command_to_record_again_is_exact_or_left_to_the_reader(arguments, ending, tmp_path):
    [(_, command)] = findings(synthetic(tmp_path, {}, arguments=arguments, last=1000 * MS), cwd="/")
    assert command.endswith(f" record --wall {ending}")


def test_a_command_names_only_the_dumps_that_were_read(tmp_path):
    synthetic(tmp_path, {"main;malloc": 100})
    other = Dump(pid=200)
    other.sample("main;malloc", 300)
    other.write(tmp_path / "b.sprof")
    [command] = [command for sentence, command in findings(tmp_path / "a.sprof") if "allocator" in sentence]
    assert "keeps 100 ms of 100 ms" in paste(command, tmp_path).stdout
