"""Stacks are true, or marked, in code whose unwind data is missing or out of the way."""
import platform
import re
import shutil

import pytest

import assembly_workloads
import workloads
from harness import (BUILD, ROOT, compile_program, folded, milliseconds, need, preload, run, scratch_folder,
                     total)
from single_steps import command_of, judge

INPUTS = ROOT / "test/cases/stacks"
MARKED = r"^\[(incomplete|guessed|cut)\]"
x86_only = pytest.mark.skipif(platform.machine() != "x86_64", reason="the input is x86-64 code")


def stacks_of(argv, folder, **settings):
    run(argv, env=preload(folder / "run", **settings), cwd=folder)
    return folded("--no-inline", folder / "run", value="samples")


def check_callers(stacks, function, expected, least=1):
    """All of the function's samples have this stack, down to the function."""
    found = [(stack, count) for stack, count in stacks if re.search(f";{function}(;|$)", stack)]
    assert total(found) >= 5, stacks
    assert total(found, f"{expected};{function}(;|$)") >= least * total(found), found


@pytest.fixture(scope="module")
def assembly():
    folder = scratch_folder()
    return stacks_of([compile_program("cases/stacks/without_cfi.c", folder)], folder, freq=4000)


@x86_only
@pytest.mark.parametrize("function", [
    "leaves_rbp", "data_in_rbp", "sp_in_rbx", "sp_on_stack", "frameless_caller", "sp_in_scratch",
    "tail_calling", "jump_table", "may_abort", "calls_back", "cfa_in_rax", "never_returns"])
def test_assembly_has_its_true_callers(function, assembly):
    check_callers(assembly, function, "^_start;.*;main;distant;middle;(inner|direct)", least=0.98)


@x86_only
def test_data_is_never_shown_as_a_caller(assembly):
    assert total(assembly, "data_in_rbp") and not total(assembly, r"\[unknown\]")


@x86_only
def test_a_frame_that_cannot_be_proved_is_marked(assembly):
    assert total(assembly, ";unprovable") == total(assembly, MARKED + ".*;unprovable") > 0


@pytest.fixture(scope="module")
def misdescribed():
    folder = scratch_folder()
    return stacks_of([compile_program("cases/stacks/wrong_cfi.c", folder)], folder, freq=4000)


@x86_only
@pytest.mark.parametrize("function", [
    "pushes_zero", "pushes_number", "pushes_heap", "pushes_global", "pushes_stack", "pushes_function",
    "calls_back", "cfa_in_rbx"])
def test_unwind_data_that_leads_nowhere_gives_way_to_the_code(function, misdescribed):
    check_callers(misdescribed, function, "^_start;.*;main;inner", least=0.98)


@x86_only
@pytest.mark.parametrize("settings", [{}, {"unwind": "fp"}, {"events": "wall"}], ids=["auto", "fp", "wall"])
def test_code_that_cannot_be_read_is_not_touched(settings, tmp_path):
    program = compile_program("cases/stacks/hidden_code.c", tmp_path, "-fno-omit-frame-pointer")
    stacks = stacks_of([program], tmp_path, **settings)
    assert total(stacks, "under_cover") >= 5
    assert total(stacks, "under_cover") == total(stacks, f"({MARKED}.*|;main;covered);under_cover")


@x86_only
def test_a_caller_in_code_that_was_freed_is_never_skipped_in_silence(tmp_path):
    program = compile_program("cases/stacks/generated.c", tmp_path)
    stacks = stacks_of([program, "freed"], tmp_path)
    assert total(stacks, "frees_its_caller") == total(stacks, MARKED + ".*;frees_its_caller") > 20


def without_header(folder, *flags):
    compile_program("cases/stacks/layers.c", folder, "-shared", "-fPIC", "-Wl,--no-eh-frame-hdr", *flags,
                    name="liblayers.so")
    assert "GNU_EH_FRAME" not in run(["readelf", "-l", folder / "liblayers.so"]).stdout
    return compile_program("cases/stacks/layers_main.c", folder, folder / "liblayers.so")


def only_debug_frame(folder, *flags):
    program = compile_program("cases/stacks/layers_main.c", folder, INPUTS / "layers.c", *flags,
                              "-fno-asynchronous-unwind-tables", "-fno-unwind-tables")
    assert ".debug_frame" in run(["readelf", "-S", program]).stdout
    return program


@pytest.mark.parametrize("build, flags, unwind", [
    (without_header, [], "auto"),
    (without_header, [], "libunwind"),
    (only_debug_frame, [], "auto"),
    (only_debug_frame, ["-no-pie", "-Wa,--gdwarf-cie-version=4"], "auto"),
], ids=["no-header", "no-header-libunwind", "debug-frame", "debug-frame-4-fixed-address"])
def test_unwind_data_is_found_wherever_it_is(build, flags, unwind, tmp_path):
    stacks = stacks_of([build(tmp_path, *flags)], tmp_path, unwind=unwind)
    check_callers(stacks, "burn", "^_start;.*;main;outer;middle;inner;work")


@x86_only
@pytest.mark.parametrize("place", ["mapped", "static"])
def test_generated_code_is_passed_even_when_it_is_replaced(place, tmp_path):
    stacks = stacks_of([compile_program("cases/stacks/generated.c", tmp_path), place], tmp_path)
    check_callers(stacks, "helper", "^_start;.*;main;enter;[^;]+")


@x86_only
def test_an_interpreter_that_stretches_its_callers_frame_is_passed(tmp_path):
    stacks = stacks_of([compile_program("cases/stacks/generated.c", tmp_path), "stretched"], tmp_path)
    check_callers(stacks, "helper", "^_start;.*;main;enter;[^;]+;[^;]+", least=0.9)


@pytest.fixture(scope="module")
def go_cache():
    return scratch_folder()


@x86_only
@pytest.mark.parametrize("flags", [[], ["-buildmode=pie", "-ldflags=-w -buildid="]],
                         ids=["plain", "pie-no-dwarf"])
def test_go_has_its_callers_in_leaves_and_through_c(flags, go_cache, tmp_path):
    for name in "mixed.go", "mixed_c.c":
        shutil.copy(INPUTS / name, tmp_path)
    (tmp_path / "go.mod").write_text("module mixed\n")
    run([need("go"), "build", *flags], cwd=tmp_path, timeout=600,
        env={"CGO_ENABLED": 1, "GOPROXY": "off", "GOFLAGS": "", "GOCACHE": go_cache,
             "GOPATH": go_cache / "path"})
    stacks = stacks_of([tmp_path / "mixed"], tmp_path)
    root = r"^runtime\.goexit[^;]*;runtime\.main;main\.main"
    into_c = root + r";main\.throughC;[^;]*in_c[^;]*;runtime\.cgocall;runtime\.asmcgocall[^;]*;([^;]*;)?in_c"
    check_callers(stacks, "spin_in_c", into_c, least=0.95)
    check_callers(stacks, r"main\.leaf", rf"({root};main\.caller|{into_c};.*;main\.calledBack)", least=0.95)
    assert total(stacks, r"main\.caller;main\.leaf") and total(stacks, r"main\.calledBack;main\.leaf")


def test_waits_keep_their_stacks_during_a_dlclose(tmp_path):
    for name in "going.so", "staying.so":
        compile_program("cases/stacks/unloading.c", tmp_path, "-DPLUGIN", "-shared", "-fPIC", name=name)
    run([compile_program("cases/stacks/unloading.c", tmp_path, "-ldl")], cwd=tmp_path,
        env=preload(tmp_path / "run", events="wall"))
    stacks = folded("--event", "wall", tmp_path / "run")
    assert milliseconds(stacks, "^clone3?;start_thread;wait_in_plugin;") > 240
    assert milliseconds(stacks, "^_start;.*;main;.*dlclose.*;slow_destructor;") > 320


@pytest.mark.parametrize("name", assembly_workloads.ALL)
def test_libraries_in_assembly_have_whole_stacks(name, tmp_path):
    stacks = stacks_of(command_of(assembly_workloads.ALL[name], tmp_path, 0.2), tmp_path)
    assert total(stacks) > 50 and total(stacks, r"^[^[;]+;__libc_start_main") >= 0.95 * total(stacks), stacks


# The kernels that OpenBLAS has for the oldest x86-64 run anywhere, and are all assembly.
@pytest.mark.parametrize("name", assembly_workloads.ALL)
def test_stacks_in_assembly_are_the_calls_that_were_made(name, tmp_path):
    verdict = judge(assembly_workloads.ALL[name], tmp_path, 60_000, OPENBLAS_CORETYPE="Prescott")
    assert verdict.whole >= 0.95 * verdict.walks


@pytest.mark.parametrize("workload", [workloads.sqlite3, workloads.python])
def test_compiled_code_is_walked_truly_with_its_unwind_data_hidden(workload, tmp_path):
    verdict = judge(workload, tmp_path, 120_000, BLIND=1)  # errors come in runs, so the share needs many
    assert verdict.recovered >= verdict.whole + verdict.guessed >= 0.9 * verdict.walks


@x86_only
@pytest.mark.parametrize("library", ["libc.so.6", "libgmp.so", "libmvec.so.1"])
def test_instructions_have_the_lengths_that_objdump_gives(library, tmp_path):
    path = run(["gcc", f"-print-file-name={library}"]).stdout.strip()
    if not path.startswith("/"):
        pytest.skip(f"{library} is not installed")
    listing = run([need("objdump"), "-d", "--insn-width=16", path]).stdout
    # objdump joins FWAIT, 9b, to the instruction after it.
    instructions = set(re.findall(r"^ *\w+:\t(?!9b)((?:\w\w )+) *\t(?!.*\(bad\))", listing, re.M))
    decoder = compile_program("cases/stacks/lengths.c", tmp_path, f"-I{ROOT}", BUILD / "obj/common.a")
    assert len(instructions) > 10_000
    assert run([decoder], stdin_text="\n".join(instructions) + "\n").stdout == ""
