"""Many more stacks than `make test` checks, against calls traced by single steps or fixed by the source."""
import re

import pytest

import assembly_workloads
import workloads
from harness import ROOT, folded, need, preload, run, total
from single_steps import judge

PROGRAMS = ROOT / "test/real/programs"
COMPILED = [workloads.sqlite3, workloads.python, workloads.perl, workloads.cc1plus]


@pytest.mark.parametrize("workload", [*assembly_workloads.ALL.values(), *COMPILED])
def test_stacks_are_whole_and_true(workload, tmp_path):
    verdict = judge(workload, tmp_path, 600_000, scale=2)
    assert verdict.whole >= 0.99 * verdict.walks


@pytest.mark.parametrize("workload", COMPILED)
def test_stacks_are_true_or_marked_with_unwind_data_hidden(workload, tmp_path):
    verdict = judge(workload, tmp_path, 300_000, scale=2, BLIND=1)
    assert verdict.recovered == verdict.walks


def stacks_in_chain(argv, folder):
    run(argv, env=preload(folder / "run", freq=4000), cwd=folder)
    stacks = [(stack, n) for stack, n in folded(folder / "run", value="samples") if "step" in stack]
    whole = [(stack, n) for stack, n in stacks if stack[0] != "["]
    # A sample in Java's interpreter itself is a guess, as docs/unwinding.md says.
    compiled = r"^(?!.*(Interpreter|adapters)(;\[kernel\])?$)"
    assert total(whole) > 1000 and total(whole, compiled) >= 0.9 * total(stacks, compiled)
    return whole


def check_chain(stacks, is_true):
    wrong = [(stack, n) for stack, n in stacks if not is_true(stack)]
    assert total(wrong) < 0.001 * total(stacks), wrong


@pytest.mark.parametrize("frame_pointer", ["+", "-"], ids=["frame-pointer", "none"])
def test_java_has_its_true_callers_through_the_interpreter(frame_pointer, tmp_path):
    """step3 and main are interpreted, and so at first is any other step."""
    def is_true(stack):
        frames = stack.partition("StubRoutines")[2].split(";")[1:]
        steps = [re.search(r"step(\d)", frame) for frame in frames]
        in_place = all(int(step[1]) == depth for depth, step in enumerate(steps) if step)
        # Once step1 is compiled, so is step2, which is called a hundred times as often.
        return in_place and not re.search(r"step1[^;]*;Interpreter(;\[kernel\])?$", stack)

    run([need("javac"), "-d", tmp_path, PROGRAMS / "Chain.java"])
    check_chain(stacks_in_chain(
        [need("java"), f"-XX:{frame_pointer}PreserveFramePointer", "-XX:+UnlockDiagnosticVMOptions",
         "-XX:+DumpPerfMapAtExit", "-XX:-Inline", "-Xbatch", "-XX:TieredStopAtLevel=1",
         "-XX:CompileCommand=exclude,Chain::step3", "-cp", tmp_path, "Chain"], tmp_path), is_true)


def test_node_has_its_true_callers(tmp_path):
    argv = [need("node"), "--perf-basic-prof", "--no-turbo-inlining", "--interpreted-frames-native-stack",
            PROGRAMS / "chain.js"]
    check_chain(stacks_in_chain(argv, tmp_path),
                lambda stack: "12345".startswith("".join(re.findall(r"step(\d)", stack))))
