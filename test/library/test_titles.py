"""The titles that processes give themselves reach the dump, and their environment does not."""
import json

import pytest

from harness import compile_program, preload, run, scratch_folder, selfprof

LONG = "titled: a title that is a good deal longer than the arguments were"
SECRET = "hunter2-" * 12


@pytest.fixture(scope="module")
def program():
    return compile_program("programs/titled.c", scratch_folder(), "-Wl,-z,now")


def record(program, folder, *arguments, status=0, **settings):
    """The secret is the first variable, so it lies right after the arguments."""
    variables = [f"{name}={value}" for name, value in preload(folder, **settings).items()]
    done = run(["env", "-i", f"PASSWORD={SECRET}", *variables, "./titled", *arguments], cwd=program.parent,
               check=False)
    assert (done.returncode, done.stderr) == (status, "")
    assert not any(b"hunter2" in path.read_bytes() for path in folder.glob("*.sprof"))
    return titles(folder)


def titles(path):
    return [process["title"] for process in json.loads(selfprof("info", "--json", path).stdout)["processes"]]


@pytest.mark.parametrize("how, expected", [
    ("long", [LONG]), ("brief", ["titled: brief"]), ("none", [""]), ("cut", [""]), ("unmapped", [""]),
    ("unended", ["x" * len("./titled unended PA")]),
    ("family", ["titled: master", "titled: master", "titled: worker"])])
def test_a_title_is_recorded_and_nothing_else_is(program, tmp_path, how, expected):
    assert record(program, tmp_path, how) == expected


def test_a_title_survives_sigkill(program, tmp_path):
    assert record(program, tmp_path / "busy", "long", "kill", status=-9) == [LONG]
    assert record(program, tmp_path / "asleep", "asleep", status=-9, events="wall") == ["titled: asleep"]


def test_a_steady_title_is_written_once_in_each_dump(program, tmp_path):
    record(program, tmp_path / "whole", "long")
    assert [path.read_bytes().count(LONG.encode()) for path in (tmp_path / "whole").glob("*.sprof")] == [1]
    record(program, tmp_path / "rotated", "long", rotate="100ms")
    later = [path for path in (tmp_path / "rotated").glob("*.sprof") if not path.name.endswith(".0.sprof")]
    assert later and all(titles(path) == [LONG] for path in later)
