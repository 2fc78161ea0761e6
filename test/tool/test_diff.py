"""`diff`: what counts as change, and the gate."""
import json
import random
import re
from xml.etree import ElementTree

import pytest

import dumps
from dumps import MS, Dump
from harness import selfprof


def profile(folder, counts, **options):
    dump = Dump(**options)
    for name, count in counts.items():
        dump.sample(f"main;{name}", count)
    dump.write(folder / "a.sprof")
    return folder


def gate(*arguments):
    return selfprof("diff", "--fail-above", "25%", *arguments, check=False).returncode


@pytest.fixture
def pair(tmp_path):
    return (profile(tmp_path / "a", {"steady": 2000, "hot": 200, "old": 50}, module="app-1"),
            profile(tmp_path / "b", {"fresh": 60, "hot": 400, "steady": 2040}, module="app-2"))


def test_functions_are_compared_in_absolute_time_across_builds(pair):
    rows = [re.split("  +", line.strip()) for line in selfprof("diff", *pair).stdout.splitlines()[-4:]]
    assert [row[2:4] + row[5:] for row in rows] == [
        ["+200 ms", "+100.0%", "grew", "hot"], ["+60.0 ms", "new", "grew", "fresh"],
        ["-50.0 ms", "gone", "shrank", "old"], ["+40.0 ms", "+2.0%", "noise", "steady"]]
    result = json.loads(selfprof("diff", "--json", *pair).stdout)
    assert (result["total"]["before"], result["total"]["after"]) == (2250 * MS, 2500 * MS)


def test_the_gate_judges_the_total_or_the_focus(pair):
    assert (gate(*pair), gate(*pair, "--focus", "hot"), gate(*pair[::-1], "--focus", "hot")) == (0, 1, 0)
    assert gate(*pair, "--focus", "fresh") == 1


def test_the_gate_passes_noisy_equal_runs_and_fails_doubled_work(tmp_path):
    rng = random.Random(3)

    def noisy(name, work):
        return profile(tmp_path / name, {"work": int(work * rng.uniform(0.85, 1.15))})

    assert [gate(noisy("a", 300), noisy("b", 300)) for _ in range(20)] == [0] * 20
    assert [gate(noisy("a", 300), noisy("b", 660)) for _ in range(5)] == [1] * 5


def test_a_few_samples_prove_nothing(tmp_path):
    assert gate(profile(tmp_path / "a", {"work": 3}), profile(tmp_path / "b", {"work": 8})) == 2


def test_the_gate_errs_rather_than_pass_on_what_it_cannot_see(pair, tmp_path):
    faults = profile(tmp_path / "c", {"hot": 9}, events=[("page-faults", dumps.COUNT, 1, dumps.PERF)])
    full_disk = profile(tmp_path / "d", {"hot": 9}, stop=3)
    before = pair[0]
    assert [gate(*pair, "--focus", "misspelt"), gate(before), gate(before, tmp_path / "absent"),
            gate(before, faults), gate(before, full_disk), gate(*pair, "--noise", "some")] == [2] * 6


def test_the_differential_flame_graph_has_both_profiles(pair, tmp_path):
    selfprof("diff", *pair, "-o", tmp_path / "diff.svg")
    text = "".join(ElementTree.parse(tmp_path / "diff.svg").getroot().itertext())
    assert "fresh" in text and "old" in text
