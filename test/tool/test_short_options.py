"""Every short option of every command takes its value attached, as in -n5."""
import re

import pytest

from dumps import Dump
from harness import selfprof

COMMANDS = ["record", "report", "info", "export", "diff", "annotate", "seal", "list", "ctl", "doctor"]


@pytest.fixture
def folder(tmp_path):
    dump = Dump()
    for i in range(9):
        dump.sample(f"main;f{i}", 10 + i)
    dump.write(tmp_path / "run/a.sprof")
    return tmp_path


def test_each_listed_option_leaves_the_next_word_alone(folder):
    """Were the next word taken as the value, there would be no help."""
    tried = []
    for command in COMMANDS:
        text = selfprof(command, "--help").stdout
        for letter in re.findall(r"^  -(\w), --[\w-]+ \S", text, re.M):
            assert selfprof(command, f"-{letter}5", "--help", cwd=folder).stdout == text, (command, letter)
            tried.append(f"{command} -{letter}")
    assert {"report -n", "export -f", "annotate -C", "ctl -o", "record -F", "diff -e"} <= set(tried)


@pytest.mark.parametrize("attached, apart", [
    ("report -n2 run", "report -n 2 run"), ("report run -n2 -etask-clock", "report -n 2 run"),
    ("export -ffolded run", "export -f folded run"), ("diff -n3 run run", "diff -n 3 run run")])
def test_an_attached_value_means_the_same(folder, attached, apart):
    assert selfprof(*attached.split(), cwd=folder).stdout == selfprof(*apart.split(), cwd=folder).stdout


def test_values_and_operands_that_look_like_options_stay_whole(folder):
    (folder / "run/a.sprof").rename(folder / "-n5")
    selfprof("export", "-ffolded", "-o", "-fout", "--ignore", "-ex", "--", "-n5", cwd=folder)
    assert "main;f8 18" in (folder / "-fout").read_text()
    done = selfprof("record", "--no-report", "--no-page", "-F99", "-oout", "echo", "-F99", "-ox", cwd=folder)
    assert done.stdout == "-F99 -ox\n" and list(folder.glob("out/*.sprof"))
