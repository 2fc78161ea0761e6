"""`diff --fail-above` passes only on evidence: otherwise it exits with 2, giving cause and remedy."""
import json
import math
import random

import pytest

import dumps
from dumps import MS, Dump
from harness import compile_program, selfprof


def gate(*arguments):
    return selfprof("diff", "--fail-above", "25%", *arguments, check=False)


def assert_undecided(done, cause, remedy):
    assert done.returncode == 2 and cause in done.stderr and remedy in done.stderr, done.stderr
    assert "Passed" not in done.stdout


@pytest.fixture(scope="module")
def record(tmp_path_factory):
    folder = tmp_path_factory.mktemp("gate")
    program = compile_program("programs/gated.c", folder)

    def recorded(*job):
        output = tmp_path_factory.mktemp("run")
        selfprof("record", "--no-report", "--no-page", "-o", output, program, *job, check=False, cwd=folder)
        return output

    return recorded


@pytest.fixture(scope="module")
def before(record):
    return record("parse", 200)


def test_an_unchanged_or_faster_program_passes_and_a_slower_one_fails(record, before):
    runs = [record("parse", milliseconds) for milliseconds in (200, 50, 400)]
    for options in [], ["--focus", "^parse_"]:
        assert [gate(*options, before, after).returncode for after in runs] == [0, 0, 1]


def test_a_renamed_function_is_no_pass(record, before):
    assert_undecided(gate("--focus", "^parse_", before, record("read", 300)), "none of its samples passes",
                     "match both names")


@pytest.mark.parametrize("ending, cause", [("crash", "gated ("), ("fail", "exited with status 3"),
                                           ("lose a worker", "gated (")])
def test_a_run_that_did_part_of_its_work_is_no_pass(record, before, ending, cause):
    after = record("parse", 30, ending)
    assert_undecided(gate(before, after), cause, "record a run that finishes")
    as_json = gate("--json", before, after)
    verdict = json.loads(as_json.stdout)
    assert as_json.returncode == 2 and verdict["failed"] is True and cause in verdict["undecided"]
    assert gate("--partial", before, after).returncode == 0


def test_an_earlier_run_that_crashed_is_no_failure(record, before):
    assert_undecided(gate(record("parse", 10, "crash"), before), "only part of the work", "finishes")


def profile(folder, counts, name="a", **options):
    dump = Dump(**options)
    for function, count in counts.items():
        dump.sample(f"main;{function}", count)
    dump.write(folder / f"{name}.sprof")
    return folder


@pytest.mark.parametrize("earlier, later, cause, remedy", [
    ({}, {"counts": {}}, "it has no samples", "check that the program ran"),
    ({}, {"counts": {"start": 2}}, "it has only 2 samples", "check that the program ran"),
    ({"counts": {}}, {}, "it has no samples", "check that the program ran"),
    ({"state": dumps.OPEN}, {"state": dumps.OPEN, "counts": {"work": 100}},
     "crashed or was killed", "--partial"),
    ({}, {"state": dumps.SNAPSHOT}, "had not ended", "--partial"),
    ({}, {"state": dumps.EXECED}, "was not profiled", "--partial"),
    ({}, {"state": dumps.ROTATED}, "a dump that is missing", "--partial"),
    ({}, {"sequence": 4, "flags": dumps.FIRST | dumps.FLIGHT}, "are missing", "without --keep"),
    ({}, {"cpu_ns": 900 * MS}, "is in no sample", "record it again"),
    ({}, {"lost": 600}, "were lost", "record it again"),
    ({"counts": {"work": 25}}, {"counts": {"work": 45}}, "too few to rule out", "record more work"),
    ({"counts": {"work": 6}}, {"counts": {"work": 6}}, "too few to rule out", "record more work")])
def test_what_cannot_show_growth_is_no_pass(tmp_path, earlier, later, cause, remedy):
    sides = [profile(tmp_path / name, **{"counts": {"work": 300}, **options})
             for name, options in (("a", earlier), ("b", later))]
    assert_undecided(gate(*sides), cause, remedy)


@pytest.mark.parametrize("options", [{"state": dumps.OPEN},
                                     {"sequence": 4, "flags": dumps.FIRST | dumps.FLIGHT}])
def test_two_runs_of_a_server_killed_alike_or_with_only_their_last_dumps_are_judged(tmp_path, options):
    before, same, slow = (profile(tmp_path / name, {"work": count}, **options)
                          for name, count in (("a", 300), ("b", 290), ("c", 700)))
    assert (gate(before, same).returncode, gate(before, slow).returncode) == (0, 1)


def test_unsampled_time_too_short_to_hide_growth_is_no_obstacle(tmp_path):
    assert gate(profile(tmp_path / "a", {"work": 200}),
                profile(tmp_path / "b", {"work": 22}, cpu_ns=52 * MS)).returncode == 0


def test_endings_that_both_runs_share_are_no_obstacle(tmp_path):
    for side in tmp_path / "a", tmp_path / "b":
        profile(side, {"work": 300}, exit_status=1, program=side.name)
        profile(side, {"help": 5}, name="helper", pid=101, ppid=100, flags=dumps.FORKED, state=dumps.OPEN)
    assert gate(tmp_path / "a", tmp_path / "b").returncode == 0


def test_one_of_several_focused_functions_may_go_but_not_move(tmp_path):
    earlier = profile(tmp_path / "a", {"parse_head": 200, "parse_body": 200, "rest": 100})
    removed = profile(tmp_path / "b", {"parse_head": 200, "rest": 100})
    renamed = profile(tmp_path / "c", {"parse_head": 200, "read_body": 600, "rest": 100})
    assert gate("--focus", "^parse_", earlier, removed).returncode == 0
    assert_undecided(gate("--focus", "^parse_", earlier, renamed), "it lacks parse_body", "match both names")


def test_a_rename_is_noticed_in_a_small_part_of_a_large_run(tmp_path):
    earlier = profile(tmp_path / "a", {"parse_head": 100, "parse_body": 100, "rest": 3000})
    renamed = profile(tmp_path / "b", {"parse_head": 100, "read_body": 400, "rest": 3000})
    assert_undecided(gate("--focus", "^parse_", earlier, renamed), "it lacks parse_body", "match both names")


def test_an_unchanged_long_wait_passes(tmp_path):
    for name in "ab":
        dump = Dump(events=[("wall", dumps.NANOSECONDS, 10 * MS, dumps.WALL, 1),
                            ("task-clock", dumps.NANOSECONDS, MS, dumps.PERF)])
        dump.sample("main;fetch", weight=100 * MS, bits=dumps.BLOCKED, syscall=0)
        dump.write(tmp_path / name / "a.sprof")
    assert gate("--idle", tmp_path / "a", tmp_path / "b").returncode == 0


def test_by_chance_a_threefold_growth_never_passes_and_equal_work_always_does(tmp_path):
    rng = random.Random(1)

    def statuses(earlier, later):
        def drawn(name, mean):
            count, product = 0, rng.random()
            while product > math.exp(-mean):
                count, product = count + 1, product * rng.random()
            return profile(tmp_path / name, {"work": count})

        return {gate(drawn("a", earlier), drawn("b", later)).returncode for _ in range(30)}

    assert statuses(3, 9) | statuses(4, 12) | statuses(12, 36) == {1, 2}
    assert (statuses(300, 300), statuses(300, 600)) == ({0}, {1})
