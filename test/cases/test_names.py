"""Code keeps its name where names are hard to come by, and different functions never share one."""
import json
import os
import platform
import random
import re
import shutil
import struct
import tempfile
from pathlib import Path

import pytest

from addresses import dump_at, functions, resolve, stack_of
from harness import CFLAGS, LIBRARY, ROOT, TOOL, folded, need, run, selfprof, total
from probes import need_root
from steps import ORDINARY_USER

SPIN = """
static volatile unsigned long sink;
#define SPIN(step) for (long i = 0; i < 1000000; i++) sink = sink * 3 + step
#define FOR_A_WHILE for (clock_t end = clock() + CLOCKS_PER_SEC / 8; clock() < end;)
#define APART __attribute__((noinline))
"""
WORK = "static APART void inside(void) { FOR_A_WHILE SPIN(1); } APART void work(void) { inside(); sink++; }\n"
LOADER = """
int main(int argc, char **argv)
{
    const char *when = argv[1];
    char path[64] = "./unpacked.so";
    int fd = strcmp(when, "memfd") ? open(path, O_WRONLY | O_CREAT, 0700) : memfd_create("library", 0);
    REQUIRE(sendfile(fd, open("payload", O_RDONLY), NULL, 1 << 30) > 0);
    if (!strcmp(when, "memfd")) sprintf(path, "/proc/self/fd/%d", fd);
    void *library = dlopen(path, RTLD_NOW);
    REQUIRE(library && close(fd) == 0);
    if (!strcmp(when, "at once")) unlink(path);
    ((void (*)(void))dlsym(library, "work"))();
    dlclose(library);
    unlink(path);
}"""
x86_only = pytest.mark.skipif(platform.machine() != "x86_64", reason="its generated code is x86-64")


def build(folder, source, *flags, compiler="gcc", name="app"):
    path = folder / f"{name}.{'cc' if '++' in compiler else 'c'}"
    includes = "".join(f"#include <{header}.h>\n" for header in ("dlfcn", "sys/mman", "sys/sendfile"))
    path.write_text(f'#include "host.h"\n{includes}{SPIN}{source}')
    run([need(compiler), *CFLAGS, "-w", path.name, "-o", name, *flags], cwd=folder)
    return folder / name


def record(folder, *command, name="run", **options):
    selfprof("record", "-o", folder / name, "--no-report", "--no-page", "--", *command, cwd=folder, **options)
    return folder / name


def share(profile, pattern, *flags):
    stacks = folded(*flags, profile)
    return total(stacks, pattern) / total(stacks)


def leaves(profile, *flags):
    """The names that have a twentieth of the self time."""
    stacks, weights = folded(*flags, profile), {}
    for stack, weight in stacks:
        weights[stack.split(";")[-1]] = weights.get(stack.split(";")[-1], 0) + weight
    return {name for name, weight in weights.items() if weight > total(stacks) / 20 and name != "[kernel]"}


@pytest.fixture
def open_folder():
    """One that any user can reach, with the product in it."""
    with tempfile.TemporaryDirectory() as path:
        os.chmod(path, 0o777)
        shutil.copy(TOOL, path), shutil.copy(LIBRARY, path)
        yield Path(path)


@pytest.mark.parametrize("mode", ["exe", "pie"])
def test_stripped_go_has_the_names_lines_and_inlined_frames_of_its_dwarf(mode, tmp_path):
    (tmp_path / "app.go").write_text("""package main
        // static int three(void) { return 3; }
        import "C"
        func inner(x int) int { return x*x ^ x>>7 }
        func middle(x int) int { return inner(x) * inner(x+1) }
        //go:noinline
        func outer(x int) int { return middle(x) + 1 }
        func main() { println(outer(int(C.three()))) }""")
    run([need("go"), "build", f"-buildmode={mode}", "-o", "app", "app.go"], cwd=tmp_path, timeout=600,
        env={"GOCACHE": Path(tempfile.gettempdir()) / f"selfprof-go-cache-{os.getuid()}", "GOPROXY": "off",
             "CGO_ENABLED": 1})
    symbols = functions(tmp_path / "app")
    addresses = [at for name in ("main.outer", "runtime.mallocgc")
                 for at in range(symbols[name][0], sum(symbols[name]))]
    whole, _ = resolve(tmp_path, tmp_path / "app", addresses)
    run(["strip", tmp_path / "app"])
    stripped, warnings = resolve(tmp_path, tmp_path / "app", addresses)
    same = sum([(f.function, f.line) for f in whole[at].frames] ==
               [(f.function, f.line) for f in stripped[at].frames] for at in addresses)
    assert same > 0.95 * len(addresses) and not warnings
    assert "main.outer;main.middle;main.inner" in map(stack_of, stripped.values())


@pytest.mark.parametrize("command", [
    "gcc -gdwarf-4 llvm-dwp", "gcc -gdwarf-4 dwp", "clang -gdwarf-5 llvm-dwp", "gcc -gdwarf-5 moved"])
def test_split_debug_data_is_read_from_a_package_or_from_beside_the_program(command, tmp_path):
    compiler, version, packer = command.split()
    (tmp_path / "built").mkdir()
    (tmp_path / "built/first.c").write_text("int first(int x) { return x + 1; }")
    run([need(compiler), "-O2", version, "-gsplit-dwarf", "-c", "first.c", ROOT / "test/programs/named.c"],
        cwd=tmp_path / "built")
    run([compiler, "first.o", "named.o", "-o", "../app"], cwd=tmp_path / "built")
    if packer == "moved":
        shutil.copy(tmp_path / "built/named.dwo", tmp_path)
    else:
        run([need(packer), "first.dwo", "named.dwo", "-o", "../app.dwp"], cwd=tmp_path / "built")
    shutil.rmtree(tmp_path / "built")
    start, size = functions(tmp_path / "app")["hidden"]
    found, warnings = resolve(tmp_path, tmp_path / "app", range(start, start + size))
    assert "hidden;middle;inner" in map(stack_of, found.values()) and not warnings

    split, rng = next(tmp_path.glob("*.dw[op]")), random.Random(1)
    whole = split.read_bytes()
    dump = dump_at(tmp_path / "1.sprof", tmp_path / "app", range(start, start + size))
    for _ in range(10):
        damaged = bytearray(whole)
        for at in rng.sample(range(64, len(whole)), 12):
            damaged[at] = rng.choice([0, 1, 0x7f, 0xff])
        split.write_bytes(damaged)
        assert total(folded(dump, value="samples"), "^hidden") == size
    split.unlink()
    assert ".dwp" in resolve(tmp_path, tmp_path / "app", [start])[1]


def test_a_missing_package_is_reported_and_is_used_once_it_comes(tmp_path):
    source = "static inline __attribute__((always_inline)) void tucked(void) { SPIN(1); }" \
             "void work(void) { FOR_A_WHILE tucked(); }"
    library = build(tmp_path, source, "-shared", "-fPIC", "-gdwarf-4", "-gsplit-dwarf", name="lib.so.1.0")
    (split,) = tmp_path.glob("*.dwo")
    run([need("llvm-dwp"), split, "-o", tmp_path / "later"])
    split.unlink()
    run(["objcopy", "--only-keep-debug", library, "lib.debug"], cwd=tmp_path)
    run(["objcopy", "--strip-all", "--add-gnu-debuglink=lib.debug", library], cwd=tmp_path)
    (tmp_path / "lib.so").symlink_to(library)
    profile = record(tmp_path, build(tmp_path, "void work(void); int main(void) { work(); }",
                                     str(tmp_path / "lib.so")))
    assert ".dwp package" in selfprof("report", profile).stdout
    assert "tucked" in selfprof("annotate", "work", profile).stdout
    (tmp_path / "later").rename(f"{library}.dwp")
    assert share(profile, ";main;work;tucked") > 0.5 and ".dwp" not in selfprof("report", profile).stdout


JIT = r"""
static uint64_t now(void) { return ms_on(CLOCK_MONOTONIC) * 1e6; }
static void generate(int fd, uint8_t *page, const char *name)
{
    /* push %rbp; mov %rsp,%rbp; 1: dec %rdi; jnz 1b; pop %rbp; ret */
    static const uint8_t code[] = {0x55, 0x48, 0x89, 0xe5, 0x48, 0xff, 0xcf, 0x75, 0xfb, 0x5d, 0xc3};
    uint64_t load[] = {(56 + strlen(name) + 1 + sizeof code) << 32, now(), getpid(), (uintptr_t)page,
                       (uintptr_t)page, sizeof code, now()};
    memcpy(page, code, sizeof code);
    write(fd, load, sizeof load), write(fd, name, strlen(name) + 1), write(fd, code, sizeof code);
    FOR_A_WHILE ((void (*)(long))page)(2000000);
}
int main(int argc, char **argv)
{
    char path[4096];
    uint32_t header[10] = {0x4a695444, 1, 40, 62, 0, getpid()};
    uint8_t *page = mmap(NULL, 4096, PROT_READ | PROT_WRITE | PROT_EXEC, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    sprintf(path, "%s/jit-%d.dump", argv[1], getpid());
    int fd = open(path, O_RDWR | O_CREAT, 0600);
    write(fd, header, sizeof header);
    mmap(NULL, 4096, PROT_READ | PROT_EXEC, MAP_PRIVATE, fd, 0);
    generate(fd, page, "earlier");
    generate(fd, page, "later");
}"""


@x86_only
def test_a_jitdump_in_any_folder_names_each_code_that_had_an_address(tmp_path):
    (tmp_path / "elsewhere").mkdir()
    profile = record(tmp_path, build(tmp_path, JIT), "elsewhere")
    shutil.rmtree(tmp_path / "elsewhere")
    assert share(profile, "earlier$") > 0.3 and share(profile, "later$") > 0.3
    assert "perf map" not in selfprof("report", profile).stdout


@x86_only
def test_generated_code_with_no_names_says_how_to_get_them(tmp_path):
    profile = record(tmp_path, build(tmp_path, JIT), "absent")
    assert "perf map or a jitdump" in selfprof("report", profile).stdout


def test_a_jitdump_gives_lines_follows_moves_and_may_be_cut_anywhere(tmp_path):
    at, pid = 0x7e0000001000, 4242
    records = [(2, struct.pack("<3Q2I", at, 1, at + 4, 17, 0) + b"a.js\0"),
               (0, struct.pack("<2I4Q", pid, pid, at, at, 16, 7) + b"made\0" + bytes(16)),
               (1, struct.pack("<2I5Q", pid, pid, at + 64, at, at + 64, 16, 7))]
    whole = struct.pack("<6I2Q", 0x4a695444, 1, 40, 62, 0, pid, 0, 0) + b"".join(
        struct.pack("<2IQ", kind, 16 + len(body), 1) + body for kind, body in records)
    (tmp_path / "root/tmp").mkdir(parents=True)
    for size in [*range(1, len(whole), 13), len(whole)]:
        (tmp_path / f"root/tmp/jit-{pid}.dump").write_bytes(whole[:size])
        found, _ = resolve(tmp_path, None, [at, at + 8, at + 72], "--symfs", tmp_path / "root", pid=pid)
        assert (at + 72 in found) == (size == len(whole))
    assert [found[at + n].frames[0][:4] for n in (0, 8, 72)] == [
        ("made", "made", None, 0), ("made", "made", "a.js", 17), ("made", "made", "a.js", 17)]


def test_code_that_runs_in_a_second_mapping_of_its_file_is_named(tmp_path):
    program = build(tmp_path, """
        APART void copied(long n) { while (n--) __asm__ volatile(""); }
        extern char __executable_start[], etext[];
        int main(void)
        {
            char *again = mmap(NULL, etext - __executable_start, PROT_READ | PROT_EXEC, MAP_PRIVATE,
                               open("/proc/self/exe", O_RDONLY), 0);
            FOR_A_WHILE ((void (*)(long))(again + ((char *)copied - __executable_start)))(2000000);
        }""")
    assert leaves(record(tmp_path, program)) == {"copied"}


def test_nodes_built_ins_are_named(tmp_path):
    script = "const a = Array.from({length: 9000}, (_, i) => 'k' + i); a.filter((x, i) => a.indexOf(x) === i)"
    profile = record(tmp_path, need("node"), "--perf-prof", "--interpreted-frames-native-stack", "-e", script)
    assert share(profile, r"\[unknown\]$") < 0.05 and share(profile, "IndexOf|StringEqual") > 0.05


@pytest.mark.parametrize("linking", ["-Wl,--build-id", "-Wl,--build-id=none"])
def test_a_program_that_enters_a_chroot_keeps_its_names_and_those_of_libraries_in_there(linking, tmp_path):
    need_root()
    (tmp_path / "jail").mkdir()
    shutil.move(build(tmp_path, WORK, "-shared", "-fPIC", linking, name="jailed.so"), tmp_path / "jail")
    build(tmp_path, """int main(void)
        {
            REQUIRE(chroot("jail") == 0 && chdir("/") == 0);
            ((void (*)(void))dlsym(dlopen("/jailed.so", RTLD_NOW), "work"))();
        }""", linking)
    assert share(record(tmp_path, "./app"), ";main;work;inside") > 0.8


@pytest.mark.parametrize("when, linking, inner", [
    ("at once", "--build-id", r"(inside|unpacked\.so\+0x\w+)"), ("at once", "--build-id=none", r"[^;]+"),
    ("memfd", "--build-id", r"[^;]+"), ("after dlclose", "--build-id", "inside"),
    ("after dlclose", "--build-id=none", "inside")])
def test_a_library_that_is_unpacked_and_deleted_keeps_its_names(when, linking, inner, open_folder):
    build(open_folder, WORK, "-shared", "-fPIC", f"-Wl,{linking}", name="payload")
    run([open_folder / "selfprof", "record", "-o", "run", "--no-report", "--no-page", "--",
         build(open_folder, LOADER), when], cwd=open_folder, user=ORDINARY_USER)
    assert share(open_folder / "run", f";main;work;{inner}") > 0.8
    assert len(leaves(open_folder / "run")) == 1


def test_names_that_a_deleted_library_took_with_it_are_reported_and_can_be_given_back(open_folder):
    build(open_folder, WORK, "-shared", "-fPIC", "-Wl,--build-id", name="payload")
    run([open_folder / "selfprof", "record", "-o", "run", "--no-report", "--no-page", "--",
         build(open_folder, LOADER), "at once"], cwd=open_folder, user=ORDINARY_USER)
    assert "only its exported functions" in selfprof("report", open_folder / "run").stdout
    shutil.copy(open_folder / "payload", open_folder / "unpacked.so")
    assert leaves(open_folder / "run", "--symfs", open_folder) == {"inside"}


@pytest.mark.parametrize("steps, linking", [
    ("work(); replace();", "--build-id"), ("replace(); work();", "--build-id=none"),
    ("work(); replace();", "--build-id=none")])
def test_a_program_that_is_replaced_while_it_runs_keeps_its_names(steps, linking, tmp_path):
    source = WORK + f'static void replace(void) {{ rename("next", "app"); }} int main(void) {{ {steps} }}'
    build(tmp_path, source, "-O0", "-Dinside=another", f"-Wl,{linking}", name="next")
    build(tmp_path, source, f"-Wl,{linking}")
    assert share(record(tmp_path, "sh", "-c", "./app; true"), ";main;work;inside") > 0.8


@pytest.mark.parametrize("linking", ["--build-id", "--build-id=none"])
@pytest.mark.parametrize("change", ['rename("new/lib.so", "old/lib.so")', 'rename("next", "current")'])
def test_a_library_that_is_replaced_before_its_first_sample_keeps_its_own_names(change, linking, tmp_path):
    for name, link, flags in ("old", "current", []), ("new", "next", ["-O0", "-Dwork=another"]):
        (tmp_path / name).mkdir()
        (tmp_path / link).symlink_to(name)
        build(tmp_path / name, WORK, "-shared", "-fPIC", f"-Wl,{linking}", *flags, name="lib.so")
    program = build(tmp_path, f"void work(void); int main(void) {{ {change}; work(); }}",
                    str(tmp_path / "current/lib.so"))
    assert share(record(tmp_path, program), ";main;work;") > 0.8


def test_a_run_that_makes_many_programs_keeps_a_bounded_amount_of_copies(tmp_path):
    program = build(tmp_path, "int main(void) { while (clock() < CLOCKS_PER_SEC / 40) SPIN(1); }",
                    "-Wl,--build-id=none")
    script = f"for n in $(seq 8); do cp {program} new; truncate -s $((15000 + n))K new; ./new; rm new; done"
    sizes = [copy.stat().st_size for copy in record(tmp_path, "sh", "-c", script).glob("kept-*")]
    assert 32 << 20 < sum(sizes) <= 64 << 20


def test_record_names_a_program_that_was_deleted_and_then_killed(tmp_path):
    program = build(tmp_path, WORK + 'int main(void) { work(); unlink("app"); raise(SIGKILL); }')
    assert share(record(tmp_path, program, check=False), ";main;work;inside") > 0.8


def test_a_program_that_the_run_makes_is_copied_and_the_copy_goes_if_it_was_not_needed(tmp_path):
    program = build(tmp_path, WORK + "int main(void) { work(); }")
    with program.open("ab") as padded:
        padded.truncate(20 << 20)
    gone = record(tmp_path, "sh", "-c", "sleep 0.05; cp app made; ./made; rm made", name="gone")
    assert share(gone, ";main;work;inside") > 0.5
    assert [copy.stat().st_blocks < 2048 for copy in gone.glob("kept-*")] == [True]
    assert not list(record(tmp_path, "sh", "-c", "sleep 0.05; cp app made; ./made; true").glob("kept-*"))


TWINS = """
#define TWIN(name) __attribute__((noipa)) void name(void) { SPIN(1); }
TWIN(audit) TWIN(checksum) TWIN(unused)
void (*volatile either)(void) = audit;
int main(int argc, char **argv)
{
    if (argc > 5) unused();
    FOR_A_WHILE checksum();
    FOR_A_WHILE either();
}"""


@pytest.mark.parametrize("linker, compiler", [("lld", "gcc"), ("gold", "gcc"), ("lld", "g++")])
def test_folded_code_is_named_for_the_function_that_was_called_or_else_for_all(linker, compiler, tmp_path):
    need(f"ld.{linker}")
    program = build(tmp_path, TWINS, "-ffunction-sections", f"-fuse-ld={linker}", "-Wl,--icf=all",
                    compiler=compiler)
    profile = record(tmp_path, program)
    program.unlink()
    names = sorted(sorted(name.split(" | ")) for name in leaves(profile))
    assert names == [["audit", "checksum", "unused"], ["checksum"]]
    assert "identical code" in selfprof("report", profile).stdout


@pytest.mark.parametrize("linker, compiler, kind, prefix", [
    ("gold", "gcc", "static", ""), ("gold", "g++", "static", ""),
    ("lld", "clang", "__attribute__((weak))", ""), ("lld", "gcc", "", "_")])
def test_folded_functions_that_are_static_or_like_aliases_are_named(linker, compiler, kind, prefix, tmp_path):
    need(f"ld.{linker}")
    source = "".join(f"{kind} APART void {prefix}{name}(void) {{ SPIN(1); }}\n"
                     for name in ("audit", "check"))
    source += f"int main(void) {{ FOR_A_WHILE {prefix}audit(); FOR_A_WHILE {prefix}check(); }}"
    program = build(tmp_path, source, "-ffunction-sections", f"-fuse-ld={linker}", "-Wl,--icf=all",
                    *([] if compiler == "clang" else ["-fno-ipa-icf"]), compiler=compiler)
    assert len({at for name, (at, _) in functions(program).items() if re.search("audit|check", name)}) == 1
    assert leaves(record(tmp_path, program)) == {f"{prefix}audit", f"{prefix}check"}


def test_aliases_are_not_taken_for_folded_functions(tmp_path):
    need("ld.lld")
    program = build(tmp_path, """APART void my_hash(void) { SPIN(1); }
        void hash(void) __attribute__((weak, alias("my_hash")));
        void __other(void) __attribute__((alias("my_hash")));
        void (*volatile pointer)(void) = hash;
        int main(void) { FOR_A_WHILE pointer(); }""", "-fuse-ld=lld")
    assert leaves(record(tmp_path, program)) == {"my_hash"}


OVERLOADS = """
#include <string>
LINKAGE void encode(double) { SPIN(1); }
LINKAGE void encode(const std::string &) { SPIN(2); }
LINKAGE void encode(long n) { if (n) encode(1.0); SPIN(3); }
LINKAGE void alone(long) { SPIN(4); }
int main(int argc, char **) { FOR_A_WHILE { encode(argc - 1L); if (argc > 1) encode("a"), alone(1); } }
"""
ENCODES = {"encode(double)", "encode(long)", "encode(basic_string const&)"}


@pytest.mark.parametrize("compiler, linkage, debug", [
    ("g++", "APART", "-g"), ("g++", "APART", "-g0"), ("g++", "static inline", "-g"),
    ("clang++", "static inline", "-g")])
def test_overloads_are_apart_everywhere_and_other_names_stay_short(compiler, linkage, debug, tmp_path):
    program = build(tmp_path, OVERLOADS, f"-DLINKAGE={linkage}", debug, compiler=compiler)
    profile = record(tmp_path, program, "all")
    program.unlink()
    assert leaves(profile) == ENCODES | {"alone"}
    rows = json.loads(selfprof("export", "-f", "json", "-o", "-", profile).stdout)["functions"]
    assert sorted(row["name"] for row in rows if "encode" in row["name"]) == sorted(ENCODES)
    for kind in ("callgrind", "speedscope"):
        text = selfprof("export", "-f", kind, "-o", "-", profile).stdout
        assert ENCODES <= set(re.findall(r"encode\(.*?\)", text))
    assert leaves(profile, "--focus", "^encode$") == ENCODES


def test_diff_matches_an_overload_that_has_no_namesake_in_one_run(tmp_path):
    program = build(tmp_path, OVERLOADS, "-DLINKAGE=APART", compiler="g++")
    before, after = record(tmp_path, program, name="before"), record(tmp_path, program, "all", name="after")
    assert leaves(before) == leaves(before, "--focus", "encode(long)") == {"encode"}
    rows = json.loads(selfprof("diff", "--json", before, after).stdout)["functions"]
    assert {row["name"] for row in rows if "encode" in row["name"]} == ENCODES


@pytest.mark.parametrize("compiler", ["g++", "clang++"])
@pytest.mark.parametrize("between", ["\n", " "], ids=["two lines", "one line"])
def test_inlined_lambdas_are_apart_and_stay_themselves_when_their_lines_move(compiler, between, tmp_path):
    source = f"""int main() {{
        auto parse = [](long) {{ SPIN(1); }};{between}auto print = [](long) {{ SPIN(2); }};
        FOR_A_WHILE parse(1), print(2); }}"""
    before = record(tmp_path, build(tmp_path, source, compiler=compiler), name="before")
    after = record(tmp_path, build(tmp_path, "\n" + source, compiler=compiler), name="after")
    assert len(leaves(after)) == 2 and all("operator()" in name for name in leaves(after))
    rows = json.loads(selfprof("diff", "--json", before, after).stdout)["functions"]
    assert {row["name"] for row in rows if "operator()" in row["name"]} == leaves(after)


@pytest.mark.parametrize("compiler, debug", [("g++", "-g1"), ("clang++", "-gline-tables-only")])
def test_inlined_lambdas_are_apart_with_line_tables_alone(compiler, debug, tmp_path):
    program = build(tmp_path, """int main() {
        auto parse = [](long) { SPIN(1); };
        auto print = [](long) { SPIN(2); };
        FOR_A_WHILE parse(1), print(2); }""", "-g0", debug, compiler=compiler)
    names = leaves(record(tmp_path, program))
    assert len(names) == 2 and all("operator()" in name for name in names)


def test_a_lambda_is_one_function_inlined_or_not(tmp_path):
    program = build(tmp_path, """int main() {
        auto parse = [](long) __attribute__((always_inline)) { SPIN(1); };
        auto volatile apart = &decltype(parse)::operator();
        FOR_A_WHILE parse(1), (parse.*apart)(1); }""", compiler="g++")
    profile = record(tmp_path, program)
    assert len(leaves(profile, "--no-inline")) == 2
    assert leaves(profile) == {"main::{lambda(long)#1}::operator()"}


@pytest.mark.parametrize("debug, names", [("-g", {"step (liba.so.c)", "step (libb.so.c)"}),
                                          ("-g0", {"step (liba.so)", "step (libb.so)"})])
def test_functions_of_one_name_in_two_libraries_are_apart(debug, names, tmp_path):
    for name in "ab":
        build(tmp_path, f"static APART void step(void) {{ SPIN(1); }} void {name}(void) {{ step(); }}",
              "-shared", "-fPIC", debug, name=f"lib{name}.so")
    program = build(tmp_path, "void a(void), b(void); int main(void) { FOR_A_WHILE a(), b(); }", "./liba.so",
                    "./libb.so")
    profile = record(tmp_path, program)
    assert leaves(profile) == leaves(profile, "--focus", "^step$") == names
    rows = json.loads(selfprof("diff", "--json", profile, profile).stdout)["functions"]
    assert {row["name"] for row in rows if "step" in row["name"]} == names


@pytest.mark.parametrize("debug", ["-g", "-g0"])
def test_static_functions_of_one_name_are_told_by_their_files(debug, tmp_path):
    (tmp_path / "other.c").write_text(
        SPIN + "static APART void step(void) { SPIN(1); } void other(void) { step(); }")
    program = build(tmp_path, "void other(void); static APART void step(void) { SPIN(2); }"
                    "int main(void) { FOR_A_WHILE step(), other(); }", "other.c", debug)
    assert leaves(record(tmp_path, program)) == {"step (app.c)", "step (other.c)"}


@pytest.mark.parametrize("debug", [["-g"], []], ids=["dwarf", "symbols"])
def test_rusts_closures_and_instances_are_apart(debug, tmp_path):
    (tmp_path / "app.rs").write_text("""
        fn black_box<T: Copy>(x: T) -> T { unsafe { std::ptr::read_volatile(&x) } }
        #[inline(never)] fn scale<T: Into<u64>>(x: T) -> u64 { x.into() * 77 }
        fn main() {
            let add: &dyn Fn(u64) -> u64 = &|x| scale(x as u8) + 5;
            let mix: &dyn Fn(u64) -> u64 = &|x| scale(x as u32) ^ 9;
            println!("{}", black_box(add)(1) + black_box(mix)(2));
        }""")
    run([need("rustc"), "-O", *debug, "app.rs"], cwd=tmp_path)
    starts = [at for name, (at, _) in functions(tmp_path / "app").items()
              if re.search("3app(5scale|4main.*closure)", name)]
    dump = dump_at(tmp_path / "1.sprof", tmp_path / "app", starts)
    selfprof("seal", dump)
    (tmp_path / "app").unlink()
    names = leaves(dump, "--no-inline")
    assert len(names) == len(starts) >= 2
    assert not debug or {name.replace("::<", "<") for name in names} >= {"app::scale<u8>", "app::scale<u32>"}
