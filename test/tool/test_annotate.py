"""selfprof annotate: samples by source line and by instruction."""
import os
import re
import shutil
import time
from types import SimpleNamespace

import pytest

import dumps
from addresses import dump_at, instructions, resolve, stack_of
from harness import ROOT, need, run, selfprof


def make_app(folder, compiler="gcc"):
    """A dump with 3 samples in `inner`, which is inlined into `hidden`, and 1 in `exported` itself."""
    source, program = folder / "named.c", folder / "named"
    shutil.copy2(ROOT / "test/programs/named.c", source)
    run([need(compiler), "-O2", "-g", source, "-o", program])
    code = instructions(program, objdump=compiler.replace("gcc", "objdump"))
    found, _ = resolve(folder, program, [at for at, label, _ in code if label == "hidden"])
    hot = next(at for at, entry in found.items() if stack_of(entry) == "hidden;middle;inner")
    call, after = next((at, following[0]) for (at, label, text), following in zip(code, code[1:])
                       if label == "exported" and "<hidden>" in text)
    dump = dump_at(folder / "run/1.sprof", program, [[after - 1, hot]] * 3 + [[after]])
    return SimpleNamespace(source=source, program=program, dump=dump, hot=hot, call=call, after=after,
                           code=code)


@pytest.fixture
def app(tmp_path):
    return make_app(tmp_path)


def row(listing, text):
    """The words of the one row that has `text`."""
    found, = (line for line in listing.splitlines() if text in line)
    return " ".join(found.split())


def test_a_line_has_its_own_time_and_that_of_its_calls(app):
    assert row(selfprof("annotate", "exported", app.dump).stdout, "/* in exported */").startswith(
        "1.00 ms 4.00 ms 100.0% ")
    listing = selfprof("annotate", "hidden", app.dump).stdout
    assert row(listing, "/* in hidden */").startswith("- 3.00 ms 100.0% ")
    assert re.fullmatch(r"\d+ while \(rounds--\)", row(listing, "while"))
    assert "newer" not in listing


def test_an_inlined_function_is_annotated_like_any_other(app):
    assert row(selfprof("annotate", "inner", app.dump).stdout, "/* in inner */").startswith("3.00 ms 3.00 ms")
    assert "inlined into hidden" in selfprof("annotate", "--asm", "inner", app.dump).stdout


@pytest.mark.parametrize("compiler", ["gcc", "aarch64-linux-gnu-gcc"])
def test_instructions_are_objdumps_and_a_call_has_its_callees_time(tmp_path, compiler):
    app = make_app(tmp_path, compiler)
    listing = selfprof("annotate", "--asm", "exported", app.dump).stdout
    assert re.fullmatch(rf"- 3.00 ms 75.0% {app.call:x} (callq?|bl) \S+ <hidden>",
                        row(listing, f" {app.call:x}  "))
    assert row(listing, f" {app.after:x}  ").startswith("1.00 ms 1.00 ms 25.0%")
    listed = [int(at, 16) for at in re.findall(r"^.{28} *([0-9a-f]+)  [a-z]", listing, re.M)]
    assert listed == [at for at, label, _ in app.code if label == "exported"][:len(listed)]
    assert len(listed) >= 3 and "/* in exported */" in listing


def test_recursion_counts_a_sample_once(app, tmp_path):
    dump = dump_at(tmp_path / "deep.sprof", app.program, [[app.after - 1] * 5 + [app.hot]])
    assert row(selfprof("annotate", "exported", dump).stdout,
               "/* in exported */").startswith("- 1.00 ms 100.0%")


def test_sources_that_moved_are_found_with_an_option(app, tmp_path):
    (tmp_path / "moved").mkdir()
    app.source.rename(tmp_path / "moved/named.c")
    os.mkfifo(app.source)
    listing = selfprof("annotate", "inner", app.dump).stdout
    assert "--source" in listing and re.search(r"3.00 ms +100.0% +\d+$", listing, re.M)
    assert "/* in inner */" in selfprof("annotate", "--source", tmp_path / "moved", "inner", app.dump).stdout


def test_an_edited_source_is_flagged_and_stays_text(app):
    app.source.write_bytes(b"\x1b[31m\xff\tred\r\n" * 50)
    os.utime(app.source, (time.time() + 5,) * 2)
    listing = selfprof("annotate", "inner", app.dump).stdout
    assert "newer than the profiled code" in listing and r"\x1b[31m\xff" in listing and "\x1b" not in listing


def test_a_sealed_dump_has_lines_without_the_binary_but_no_instructions(app):
    selfprof("seal", app.dump)
    app.program.unlink()
    assert "/* in inner */" in selfprof("annotate", "inner", app.dump).stdout
    done = selfprof("annotate", "--asm", "inner", app.dump, check=False)
    assert done.returncode == 2 and "--symfs" in done.stderr


def test_stripped_code_has_instructions_but_no_lines(app):
    run(["strip", app.program])
    name = f"named+{next(at for at, label, _ in app.code if label == 'hidden'):#x}"
    done = selfprof("annotate", name, app.dump, check=False)
    assert done.returncode == 2 and "-g" in done.stderr and "--asm" in done.stderr
    assert row(selfprof("annotate", "--asm", name, app.dump).stdout, f" {app.hot:x}  ").startswith("3.00 ms")


def test_a_part_of_a_name_must_be_unambiguous(tmp_path):
    dump = dumps.Dump()
    for name in ["_ZN3app6Parser5parseEv", "parse_header", "parse_body"]:
        dump.sample(f"main;{name}")
    path = dump.write(tmp_path / "1.sprof")
    for wanted, name in [("parse", "app::Parser::parse"), ("_ZN3app6Parser5parseEv", "app::Parser::parse"),
                         ("HEADER", "parse_header")]:
        assert selfprof("annotate", "--asm", wanted, path).stdout.startswith(f"{name} in app\n")
    several, none = (selfprof("annotate", wanted, path, check=False) for wanted in ("parse_", "absent"))
    assert several.returncode == 2 and "parse_header" in several.stderr and "parse_body" in several.stderr
    assert none.returncode == 2 and "no sampled function matches absent" in none.stderr


def test_hostile_names_stay_text(tmp_path):
    path = dumps.hostile_dump(tmp_path / "1.sprof")
    for part in ["red", "line", "bad", "flip", "e"]:
        done = selfprof("annotate", "--asm", part, path, check=False)
        assert done.returncode == (2 if part == "e" else 0) and part in done.stdout + done.stderr
        assert all(line.isprintable() for line in (done.stdout + done.stderr).split("\n"))
