"""Holds the unwinder against calls traced by single steps; test/cases/stacks/single_steps.c says how."""
import functools
import platform
from collections import Counter, namedtuple

import pytest

import workloads
from harness import BUILD, ROOT, compile_program, run, scratch_folder

Verdict = namedtuple("Verdict", "walks whole recovered guessed wrong")


@functools.cache
def referee():
    return compile_program("cases/stacks/single_steps.c", scratch_folder(), "-shared", "-fPIC", f"-I{ROOT}",
                           BUILD / "obj/common.a", "-Wl,-z,now")


def command_of(workload, folder, scale):
    try:
        return workload(folder, scale)
    except workloads.Missing as reason:
        pytest.skip(str(reason))


def judge(workload, folder, steps, scale=1, **env):
    """Checks that under 0.1% of the stacks are wrong and unmarked, and returns the counts."""
    if platform.machine() != "x86_64":
        pytest.skip("a program can step itself only on x86-64")
    run(command_of(workload, folder, scale), cwd=folder, timeout=900,
        env={"LD_PRELOAD": referee(), "STEPS": steps, "BURST": 500, **env})
    *findings, counts = (folder / "verdict").read_text().splitlines()
    verdict = Verdict(*map(int, counts.split()))
    print(verdict, Counter(findings).most_common(5))
    assert verdict.walks > 5000
    assert verdict.wrong < 0.001 * verdict.walks, [line for line in findings if line.startswith("wrong")][:10]
    return verdict
