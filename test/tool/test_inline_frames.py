"""Inlined frames and source lines from DWARF, in all the shapes that it comes in."""
import os
import random
import re

import pytest

from addresses import NAME, dump_at, functions, instructions, resolve, stack_of
from harness import ROOT, compile_program, folded, need, run, total

NAMED = ROOT / "test/programs/named.c"


def line_with(comment):
    return next(n for n, text in enumerate(NAMED.read_text().splitlines(), 1) if f"/* {comment} */" in text)


def code_of(program, pattern):
    return [at for name, (start, size) in functions(program).items() if re.search(pattern, name)
            for at in range(start, start + size)]


def assert_inlined_twice(found):
    wanted = [(name, str(NAMED), line_with(f"in {name}")) for name in ("inner", "middle", "hidden")]
    assert wanted in [[(f.function, f.file, f.line) for f in entry.frames] for entry in found.values()]
    frame = next(entry.frames[0] for entry in found.values() if entry.frames[0].function == "inner")
    assert (frame.decl_file, frame.decl_line) == (str(NAMED), line_with("in inner") - 2)


def addr2line(program, addresses):
    """{address: [(linkage or plain name, file, line)]}, innermost first."""
    text = run([need("addr2line"), "-aife", program],
               stdin_text="".join(f"{at:#x}\n" for at in addresses)).stdout
    found = {}
    for block in re.split(r"^0x", text, flags=re.M)[1:]:
        address, *rows = block.splitlines()
        places = (re.fullmatch(r"(.*):(\d+|\?)( \(disc.*)?", row) for row in rows[1::2])
        found[int(address, 16)] = [(name, os.path.normpath(place[1]), int(place[2].replace("?", "0")))
                                   for name, place in zip(rows[::2], places)]
    return found


@pytest.fixture(scope="module")
def templates(tmp_path_factory):
    # With DWARF 5, addr2line 2.40 gives the wrong file for lines in a unit's first header.
    return compile_program("programs/templates.cc", tmp_path_factory.mktemp("templates"), "-gdwarf-4")


def test_inlined_frames_agree_with_addr2line(templates, tmp_path):
    code = set(code_of(templates, "^_Z|^main"))
    addresses = [at for at, _, _ in instructions(templates) if at in code]
    found, _ = resolve(tmp_path, templates, addresses)
    assert len(addresses) > 3000 and max(len(entry.frames) for entry in found.values()) > 8
    reference = addr2line(templates, addresses)
    mangled = sorted({name for rows in reference.values() for name, _, _ in rows})
    plain = dict(zip(mangled, run(["c++filt", "-pi"], stdin_text="\n".join(mangled)).stdout.splitlines()))
    assert len(reference) == len(addresses)
    for at, theirs in reference.items():
        ours = found[at].frames
        assert [(os.path.normpath(f.file), f.line) for f in ours] == [row[1:] for row in theirs], hex(at)
        # For an innermost function with no linkage name, addr2line gives that of the real function.
        for frame, (name, _, _) in list(zip(ours, theirs))[0 if ours[0].linkage.startswith("_Z") else 1:]:
            assert frame.function.endswith(plain[name].removesuffix(".cold")), hex(at)


def test_cplusplus_names_are_qualified_and_clones_join_their_function(templates, tmp_path):
    found, _ = resolve(tmp_path, templates, code_of(templates, "^_ZN3app|stable_sort|merge"))
    names = {frame.function for entry in found.values() for frame in entry.frames}
    assert {"app::work", "app::Index<unsigned int>::add", "app::(anonymous namespace)::scramble",
            "app::work::{lambda}::operator()"} <= names
    cold = code_of(templates, r"^_ZN3app4work.*\.cold")
    assert {found[at].frames[-1].function for at in cold} == {"app::work"}


@pytest.mark.parametrize("command", [
    "gcc -gdwarf-4", "gcc -gdwarf-5", "gcc -g -gz", "gcc -g -gz=zlib-gnu", "gcc -g -flto",
    "gcc -g -gsplit-dwarf", "gcc -g -ffunction-sections -Wl,--gc-sections -no-pie", "clang -gdwarf-4",
    "clang -gdwarf-5", "aarch64-linux-gnu-gcc -g"])
def test_each_kind_of_dwarf_gives_frames_and_lines(tmp_path, command):
    compiler, *flags = command.split()
    run([need(compiler), "-O2", *flags, NAMED, "-o", "named"], cwd=tmp_path)
    assert_inlined_twice(resolve(tmp_path, tmp_path / "named", code_of(tmp_path / "named", "^hidden"))[0])


def test_dwz_files_are_followed_and_a_missing_one_is_a_warning(tmp_path):
    program = compile_program("programs/named.c", tmp_path)
    twin = compile_program("programs/named.c", tmp_path, "-DSTEP=2", name="twin")
    run([need("dwz"), "-m", tmp_path / "shared.debug", program, twin])
    assert_inlined_twice(resolve(tmp_path, program, code_of(program, "^hidden"))[0])
    (tmp_path / "shared.debug").unlink()
    os.mkfifo(tmp_path / "shared.debug")
    found, warnings = resolve(tmp_path, program, code_of(program, "^hidden"))
    assert {(stack_of(e), e.quality)
            for e in found.values()} == {("hidden", NAME)} and "shared.debug" in warnings


def test_a_split_unit_that_is_a_fifo_still_gives_lines(tmp_path):
    program = compile_program("programs/named.c", tmp_path, "-gsplit-dwarf")
    unit, = tmp_path.glob("*.dwo")
    unit.unlink()
    os.mkfifo(unit)
    found, _ = resolve(tmp_path, program, code_of(program, "^exported"))
    assert {stack_of(entry) for entry in found.values()} == {"exported"}
    assert line_with("in exported") in [entry.frames[0].line for entry in found.values()]


@pytest.mark.parametrize("mangling", [[], ["-C", "symbol-mangling-version=v0"]], ids=str)
def test_rust_is_demangled_with_its_inlined_frames(tmp_path, mangling):
    (tmp_path / "app.rs").write_text("""
        #[inline(always)] fn inner(x: u64) -> u64 { x ^ x >> 7 }
        #[inline(never)] fn outer(x: u64) -> u64 { inner(x) }
        fn main() { println!("{}", outer(std::env::args().count() as u64)) }""")
    run([need("rustc"), "-O", "-g", *mangling, "app.rs"], cwd=tmp_path)
    found, _ = resolve(tmp_path, tmp_path / "app", code_of(tmp_path / "app", "3app5outer"))
    assert [("app::inner", 2), ("app::outer", 3)] in [[(f.function, f.line) for f in e.frames]
                                                      for e in found.values()]


def test_go_keeps_its_dotted_names_and_has_inlined_frames(tmp_path):
    (tmp_path / "app.go").write_text("""package main
        func inner(x int) int { return x*x ^ x>>7 }
        //go:noinline
        func cold(x int) int { return inner(x) }
        func main() { println(cold(3)) }""")
    run([need("go"), "build", "app.go"], cwd=tmp_path, env={"GOCACHE": tmp_path / "cache", "GOPROXY": "off"})
    found, _ = resolve(tmp_path, tmp_path / "app", code_of(tmp_path / "app", r"^main\.cold$"))
    assert [("main.inner", 2), ("main.cold", 4)] in [[(f.function, f.line) for f in e.frames]
                                                     for e in found.values()]


def test_damaged_binaries_crash_nothing(tmp_path):
    program = compile_program("programs/named.c", tmp_path)
    addresses, whole = [at for at, _, _ in instructions(program)], program.read_bytes()
    dump = dump_at(tmp_path / "1.sprof", program, addresses)
    rng = random.Random(1)
    for _ in range(60):
        damaged = bytearray(whole)
        for at in rng.sample([at for at in range(1024, len(whole)) if whole[at]], 12):
            damaged[at] = rng.choice([0, 1, 0x7f, 0xff, rng.randrange(256)])
        program.write_bytes(damaged)
        assert total(folded(dump, value="samples")) == len(addresses)
