"""Function names from ELF files, and the choice of which files to believe."""
import os
import re
import shutil
from pathlib import Path

import pytest

from addresses import BOUNDS, NAME, SOURCE, build_id, dump_at, functions, instructions, resolve, stack_of
from harness import compile_program, folded, need, run, selfprof


@pytest.fixture(scope="module")
def built(tmp_path_factory):
    return compile_program("programs/named.c", tmp_path_factory.mktemp("named"), "-rdynamic")


@pytest.fixture
def program(built, tmp_path):
    return Path(shutil.copy2(built, tmp_path))


def loaded(name):
    """The range and the path of one of this process's own mappings."""
    for line in Path("/proc/self/maps").read_text().splitlines():
        if line.endswith(name):
            return [int(word, 16) for word in line.split()[0].split("-")], line.split()[-1]
    pytest.skip(f"{name} is not mapped")


def split_debug(program, debug):
    debug.parent.mkdir(parents=True, exist_ok=True)
    run(["objcopy", "--only-keep-debug", "--compress-debug-sections", program, debug])
    run(["strip", program])


def test_stripped_code_is_named_by_its_start_never_by_a_neighbour(program, tmp_path):
    (start, size), (exported, _) = functions(program)["hidden"], functions(program)["exported"]
    run(["strip", program])
    found, warnings = resolve(tmp_path, program, [*range(start, start + size), exported + 1])
    assert stack_of(found.pop(exported + 1)) == "exported"
    assert {(stack_of(e), e.quality) for e in found.values()} == {(f"named+{start:#x}", BOUNDS)}
    assert len(found) == size and not warnings


def test_stripped_code_without_unwind_data_keeps_its_address(tmp_path):
    program = compile_program("programs/named.c", tmp_path, "-rdynamic", "-fno-asynchronous-unwind-tables")
    inside = functions(program)["hidden"][0] + 5
    run(["strip", program])
    assert folded(dump_at(tmp_path / "1.sprof", program, [inside]),
                  value="samples") == [(f"named+{inside:#x}", 1)]


def test_the_c_library_goes_by_its_public_names(tmp_path):
    libc = loaded("/libc.so.6")[1]
    table = functions(libc, "-D", "--without-symbol-versions")
    wanted = {table[name][0]: name for name in ["malloc", "free", "calloc", "read", "write", "open", "lseek",
                                                "puts", "raise", "fork", "strtol", "clock_gettime", "fopen"]}
    found, _ = resolve(tmp_path, libc, [at for start in wanted for at in range(start, start + 40)])
    assert {start: found[start].frames[-1].function for start in wanted} == wanted
    assert not [e for e in found.values() if re.search(r"__GI_|__libc_(malloc|free|read)\b", stack_of(e))]


@pytest.mark.parametrize("compiler, flags", [
    ("gcc", []), ("gcc", ["-fcf-protection", "-Wl,-z,ibtplt"]), ("gcc", ["-no-pie", "-Wl,-z,now"]),
    ("gcc", ["-fuse-ld=gold"]), ("aarch64-linux-gnu-gcc", []),
    ("aarch64-linux-gnu-gcc", ["-no-pie", "-Wl,-z,force-bti,-z,pac-plt"])], ids=str)
def test_plt_stubs_are_named_as_objdump_names_them(tmp_path, compiler, flags):
    if os.uname().machine != "x86_64" and "-fcf-protection" in flags:
        pytest.skip("that kind of stub is x86's")
    if "-fuse-ld=gold" in flags:
        need("ld.gold")
    program = tmp_path / "named"
    run([need(compiler), "-O2", "-s", Path(__file__).parent / "../programs/named.c", "-o", program, *flags])
    stubs = {at: label for at, label,
             text in instructions(program, objdump=compiler.replace("gcc", "objdump"))
             if label.endswith("@plt") and text.strip() != "nop"}
    found, _ = resolve(tmp_path, program, stubs)
    assert "puts@plt" in stubs.values()
    assert {at: stack_of(entry) for at, entry in found.items()} == stubs


def test_the_vdso_is_named_only_on_the_same_kernel(tmp_path, program):
    (start, end), _ = loaded("[vdso]")
    with open("/proc/self/mem", "rb", buffering=0) as memory:
        memory.seek(start)
        (tmp_path / "vdso").write_bytes(memory.read(end - start))
    if not build_id(tmp_path / "vdso"):
        pytest.skip("this kernel's vDSO has no build id")
    at = next(at for name, (at, _) in functions(tmp_path / "vdso", "-D").items() if "clock_gettime" in name)
    found, _ = resolve(tmp_path, tmp_path / "vdso", [at], recorded_path="[vdso]")
    assert re.fullmatch("__(vdso|kernel)_clock_gettime", found[at].frames[-1].function)
    found, warnings = resolve(tmp_path, program, [at], recorded_path="[vdso]")
    assert not found and "another kernel" in warnings


@pytest.mark.parametrize("place", ["named.debug", ".debug/named.debug", "by build id"])
def test_a_separate_debug_file_is_found(program, tmp_path, place):
    at, name = functions(program)["hidden"][0], build_id(program)
    if place == "by build id":
        split_debug(program, tmp_path / f"root/usr/lib/debug/.build-id/{name[:2]}/{name[2:]}.debug")
    else:
        split_debug(program, tmp_path / place)
        run(["objcopy", f"--add-gnu-debuglink={tmp_path / place}", program])
    found, warnings = resolve(tmp_path, program, [at],
                              *["--symfs", tmp_path / "root"] * (place == "by build id"))
    assert (found[at].frames[-1].function, found[at].quality, warnings) == ("hidden", SOURCE, "")


@pytest.mark.parametrize("identity", ["sha1", "none"])
def test_another_builds_debug_file_is_not_used(tmp_path, identity):
    program = compile_program("programs/named.c", tmp_path, f"-Wl,--build-id={identity}")
    other = compile_program("programs/named.c", tmp_path, f"-Wl,--build-id={identity}", "-O1", name="other")
    at = functions(program)["hidden"][0]
    split_debug(program, tmp_path / "named.debug")
    run(["objcopy", f"--add-gnu-debuglink={tmp_path}/named.debug", program])
    assert resolve(tmp_path, program, [at])[0][at].quality == SOURCE
    split_debug(other, tmp_path / "named.debug")
    found, warnings = resolve(tmp_path, program, [at])
    assert found[at].quality == BOUNDS and "named.debug belongs to another build" in warnings


def test_a_compressed_symbol_table_inside_the_file_is_read(program, tmp_path):
    at = functions(program)["hidden"][0]
    split_debug(program, tmp_path / "mini")
    run(["strip", "--strip-debug", tmp_path / "mini"])
    run([need("xz"), tmp_path / "mini"])
    run(["objcopy", f"--add-section=.gnu_debugdata={tmp_path}/mini.xz", program])
    found, _ = resolve(tmp_path, program, [at])
    assert (stack_of(found[at]), found[at].quality) == ("hidden", NAME)


@pytest.mark.parametrize("identity", ["sha1", "none"])
def test_a_rebuilt_binary_is_not_used_and_is_named_in_a_warning(tmp_path, identity):
    program = compile_program("programs/named.c", tmp_path, f"-Wl,--build-id={identity}")
    at = functions(program)["exported"][0]
    dump = dump_at(tmp_path / "1.sprof", program, [at])
    assert folded(dump, value="samples") == [("exported", 1)]
    compile_program("programs/named.c", tmp_path, f"-Wl,--build-id={identity}", "-DSTEP=2")
    done = selfprof("export", "--format", "folded", "--value", "samples", dump)
    assert done.stdout == f"named+{at:#x} 1\n"
    assert f"{program} is not the file that was profiled" in done.stderr


@pytest.mark.parametrize("place", ["opt/far/named", "named"])
def test_symfs_supplies_another_machines_files(program, tmp_path, place):
    at = functions(program)["exported"][0]
    dump = dump_at(tmp_path / "1.sprof", program, [at], recorded_path="/opt/far/named")
    assert "--symfs" in selfprof("export", "--format", "folded", dump).stderr
    (tmp_path / "root/opt/far").mkdir(parents=True)
    shutil.copy(program, tmp_path / "root" / place)
    assert folded("--symfs", tmp_path / "root", dump, value="samples") == [("exported", 1)]


@pytest.mark.parametrize("kind", ["fifo", "folder", "device", "text"])
def test_a_module_that_is_no_elf_file_is_a_warning_not_a_hang(program, tmp_path, kind):
    path = tmp_path / "odd"
    {"fifo": os.mkfifo, "folder": os.mkdir, "device": lambda p: p.symlink_to("/dev/zero"),
     "text": lambda p: p.write_text("words\n" * 99)}[kind](path)
    found, warnings = resolve(tmp_path, program, [0x1000], recorded_path=path)
    assert not found and re.search(r"odd cannot be read \(not (a regular|an ELF) file\)", warnings)


def test_a_debug_link_to_a_fifo_is_passed_over(program, tmp_path):
    at = functions(program)["hidden"][0]
    split_debug(program, tmp_path / "named.debug")
    run(["objcopy", f"--add-gnu-debuglink={tmp_path}/named.debug", program])
    (tmp_path / "named.debug").unlink()
    os.mkfifo(tmp_path / "named.debug")
    assert resolve(tmp_path, program, [at])[0][at].quality == BOUNDS


def test_one_copy_of_a_build_names_every_dump_of_it(program, tmp_path):
    at = functions(program)["exported"][0]
    dump_at(tmp_path / "run/1.sprof", program, [at], pid=1)
    dump_at(tmp_path / "run/2.sprof", program, [at + 1], pid=2, recorded_path="/gone/named")
    assert folded(tmp_path / "run", value="samples") == [("exported", 2)]
