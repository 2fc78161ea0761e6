"""The command on what the library really writes, today and in the first release."""
import json
import re
import subprocess

import pytest

from harness import ROOT, clean_environment, compile_program, folded, preload, run, selfprof, total


@pytest.fixture(scope="module")
def program(tmp_path_factory):
    return compile_program("programs/fixed_work.c", tmp_path_factory.mktemp("program"))


def test_a_dump_reads_while_it_is_written_and_after_a_kill(program, tmp_path):
    def ending():
        done = selfprof("info", "--json", tmp_path)
        return json.loads(done.stdout)["processes"][0]["ended"], done.stderr

    settings = {name: str(value) for name, value in preload(tmp_path).items()}
    with subprocess.Popen([program, "100", "wait"], env=clean_environment() | settings,
                          stdin=subprocess.PIPE, stdout=subprocess.PIPE) as host:
        assert host.stdout.readline() == b"done\n"
        live = total(folded(tmp_path), "main;varying")
        assert live > 0 and ending() == ("running", "")
        host.kill()
    assert total(folded(tmp_path), "main;varying") == live and ending() == ("abrupt", "")


def test_the_gate_sees_more_work_in_a_real_run(program, tmp_path):
    run([program, 50], env=preload(tmp_path / "a"))
    run([program, 500], env=preload(tmp_path / "b"))
    done = selfprof("diff", tmp_path / "a", tmp_path / "b", "--fail-above", "25%", "--no-inline", check=False)
    assert done.returncode == 1 and re.search(r"grew +varying", done.stdout)


def test_a_sealed_dump_of_version_1_reads_for_ever_without_its_binaries(tmp_path):
    arguments = [ROOT / "test/data/version-1.sprof", "--symfs", tmp_path]
    stacks = dict(folded(*arguments))
    assert stacks["_start;__libc_start_main;__libc_start_call_main;main;checkout;spin"] == 39284700
    assert total(stacks.items(), r"nap;usleep;.*\[blocked: clock_nanosleep\]") == 60052518
    assert total(folded(*arguments, "--label", "request=search")) == 13094900
    summary = json.loads(selfprof("info", "--json", *arguments).stdout)
    assert [(c["name"], c["total"]) for c in summary["counters"]] == [("page-faults", 53)]
    assert [mark["name"] for mark in summary["marks"]] == ["open"] and not summary["warnings"]
