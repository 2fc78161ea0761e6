"""Manual pages and completion keep step with the command, and `make deps` asks for the right things."""
import re
import shlex

import pytest

from harness import ROOT, TOOL, need, run, selfprof


def commands():
    return re.findall(r"^  (\w+)", selfprof("--help").stdout.split("Commands:")[1], re.M)


def options_of(command):
    return re.findall(r"^  (?:-., |    )(--\S+)", selfprof(command, "--help").stdout, re.M)


@pytest.fixture(scope="module")
def pages(tmp_path_factory):
    """Each page's text, as a reader sees it."""
    folder = tmp_path_factory.mktemp("man")
    run(["sh", "packaging/man/make.sh", folder, "1.0", TOOL], cwd=ROOT)
    rendered = {page.name: run([need("groff"), "-man", "-ww", "-Tascii", "-P-cbou", "-rLL=200n", page])
                for page in folder.glob("man*/*")}
    assert [done.stderr for done in rendered.values() if done.stderr] == []
    return {name: done.stdout for name, done in rendered.items()}


def test_every_word_of_each_commands_help_is_on_its_page(pages):
    for command in commands():
        assert f"selfprof-{command}(1)" in pages["selfprof.1"]
        words = set(selfprof(command, "--help").stdout.replace("`", "").split()) - {"Usage:", "Options:"}
        assert words - set(pages[f"selfprof-{command}.1"].replace("`", "").split()) == set()


@pytest.mark.parametrize("page, source", [("selfprof-env.7", "env.md"), ("libselfprof.3", "docs/api.md")])
def test_every_setting_and_function_is_on_its_page(pages, page, source):
    names = re.compile(r"selfprof_\w+", re.I).findall
    assert set(names((ROOT / source).read_text())) <= set(names(pages[page]))


def complete(*words):
    line = shlex.join([str(TOOL), *words])
    script = f"""source packaging/completion.bash; COMP_WORDS=({line}); COMP_CWORD={len(words)}
        _selfprof "${{COMP_WORDS[0]}}" "${{COMP_WORDS[-1]}}" "${{COMP_WORDS[-2]}}"
        echo "${{COMPREPLY[@]}}" """
    return run([need("bash"), "-c", script], cwd=ROOT).stdout.split()


def test_completion_offers_every_command_and_option():
    assert complete("") == [*commands(), "--help", "--version"]
    for command in commands():
        assert complete(command, "--") == options_of(command) != []


def test_completion_offers_values():
    assert complete("export", "--format", "fol") == ["folded"]
    assert complete("ctl", "sn") == ["snapshot"]
    assert complete("list", "wa") == ["wall"]
    assert "printf" in complete("record", "--", "print")
    assert complete("record", "--", "ls", "-") == complete("report", "") == []


def deps(tmp_path, installed, *goals):
    """Runs `make deps`'s script against stand-ins for Debian's tools, and returns what apt-get was asked."""
    tools = {"dpkg": "echo amd64",
             "dpkg-query": f'for p; do :; done; case $p in {installed}) echo installed amd64;; esac',
             "apt-cache": "echo Candidate: 1", "sudo": 'exec "$@"',
             "apt-get": f'echo "$@" >>{tmp_path}/asked'}
    for name, script in tools.items():
        (tmp_path / name).write_text(f"#!/bin/sh\n{script}\n")
        (tmp_path / name).chmod(0o755)
    (tmp_path / "asked").write_text("")
    run(["sh", ROOT / "scripts/deps.sh", *goals], env={"PATH": f"{tmp_path}:/usr/bin:/bin"})
    return [line.split() for line in (tmp_path / "asked").read_text().splitlines()]


def test_deps_installs_only_what_is_missing_for_the_goals(tmp_path):
    assert deps(tmp_path, "*", "test") == []
    update, install = deps(tmp_path, "gcc", "demo")
    assert "update" in update and "libelf-dev" in install
    assert not {"gcc", "sqlite3", "chromium"} & set(install)
    _, install = deps(tmp_path, "gcc", "test")
    assert {"libelf-dev", "sqlite3", "libcmocka-dev"} < set(install)
    assert not {"nginx", "redis-server"} & set(install)
