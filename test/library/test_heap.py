"""libselfprof-heap.so: the bytes are right, on any allocator, however the run goes."""
import os
import re
import subprocess
import sys

import pytest

from accounting import summary
from harness import (HEAP_LIBRARY, LIBRARY, LINK_LIBRARY, clean_environment, compile_program, folded, need,
                     preload, run, selfprof, total)
from heaps import MB, about, allocator, bytes_under, memory, play, with_heap

ALLOCATORS = ["glibc", "jemalloc", "tcmalloc_minimal", "mimalloc"]
FORMS = "plain array quiet quiet_array aligned aligned_array quiet_aligned quiet_aligned_array"
# The first has no table, and the second follows every block in one.
EVERY_BLOCK = [{"heap_period": 1}, {"heap_period": 1, "rotate": "1h"}]
FINE = 64 * 1024
SC_SIGSTKSZ = 250


def exports(library):
    return set(re.findall(r" [TW] (\w+)", run(["nm", "-D", "--defined-only", library]).stdout))


def test_the_heap_library_is_a_superset_and_the_other_leaves_the_allocator_alone():
    added = exports(HEAP_LIBRARY) - exports(LIBRARY)
    assert exports(LIBRARY) <= exports(HEAP_LIBRARY) and {"malloc", "free", "_Znwm"} <= added
    assert not [name for name in exports(LIBRARY) if re.search("alloc|^free|^_Z", name)]


@pytest.mark.parametrize("scene, name", [("killed", "glibc"), *(("habits", name) for name in ALLOCATORS)])
def test_churn_a_peak_and_a_leak_are_each_under_their_function(scene, name, tmp_path):
    play(scene, tmp_path, allocator(name), heap_period="128K")
    churn, hold, leak = (about(size, 128 * 1024) for size in (2000, 400, 200.5))
    assert bytes_under("allocated", "churn hold leak", tmp_path) == [churn, hold, leak]
    assert bytes_under("peak", "churn hold leak", tmp_path) == [0, hold, 0]
    assert bytes_under("live", "churn hold leak", tmp_path) == [0, 0, leak]
    assert total(folded(tmp_path), "main") > 0


@pytest.mark.parametrize("settings", EVERY_BLOCK, ids=["direct", "table"])
@pytest.mark.parametrize("name", ALLOCATORS)
def test_each_function_of_the_family_counts_once(name, settings, tmp_path):
    bare = run([memory(), "family"], env={"LD_PRELOAD": allocator(name)}).stdout
    assert run([memory(), "family"], env=with_heap(tmp_path, allocator(name), **settings)).stdout == bare
    names = "by_malloc by_calloc by_aligned_alloc by_memalign by_valloc by_posix_memalign fails_to_grow"
    assert bytes_under("allocated", names, tmp_path) == [3 * 6400] * 7
    assert bytes_under("allocated", "by_realloc by_reallocarray", tmp_path) == [3 * 6407] * 2
    assert bytes_under("live", f"{names} by_realloc by_reallocarray hold", tmp_path) == [6400] * 9 + [0]


def test_sampling_leaves_errno_and_the_floating_point_flags_alone(tmp_path):
    assert bytes_under("allocated", "churn", play("family", tmp_path, heap_period="4K")) == [about(5, 4096)]


@pytest.mark.parametrize("linked", [False, True], ids=["preloaded", "linked"])
@pytest.mark.parametrize("name", ALLOCATORS)
def test_each_form_of_new_counts_once_and_throws_as_it_does_bare(name, linked, tmp_path):
    flags, after = (["-Wl,--no-as-needed", *allocator(name).split()], "") if linked else ([], allocator(name))
    program = compile_program("programs/operators.cc", tmp_path, "-std=c++17", *flags)
    for arguments in ["too much"], []:
        bare = run([program, *arguments], env={"LD_PRELOAD": after}, check=False)
        done = run([program, *arguments], check=False,
                   env=with_heap(tmp_path / f"run{len(arguments)}", after, heap_period=1))
        assert (done.returncode, done.stdout) == (bare.returncode, bare.stdout)
    assert bytes_under("allocated", FORMS, tmp_path / "run0") == [3 * 6400] * 8
    assert bytes_under("live", FORMS, tmp_path / "run0") == [6400] * 8


def test_cplusplus_libraries_that_come_late_each_keep_their_own_operators(tmp_path):
    libraries = [compile_program("programs/operators.cc", tmp_path, "-std=c++17", "-shared", "-fPIC", *flags,
                                 name=name)
                 for name, flags in [("own.so", ["-DOWN_OPERATORS", "-static-libstdc++"]), ("usual.so", [])]]
    script = "import ctypes, sys\nfor path in sys.argv[1:]: ctypes.CDLL(path).use_all_forms()"
    bare = run([sys.executable, "-c", script, *libraries]).stdout
    assert re.findall(r"\d+(?= calls)", bare) == ["12", "0"]
    assert run([sys.executable, "-c", script, *libraries],
               env=with_heap(tmp_path / "run", heap_period=1)).stdout == bare
    assert bytes_under("live", FORMS, tmp_path / "run") == [2 * 6400] * 8


def test_totals_are_right_for_blocks_of_any_size(tmp_path):
    play("sizes", tmp_path, heap_period=FINE)
    assert bytes_under("allocated", "of_8 of_5000 of_70000 of_100000000", tmp_path) == [
        about(40, FINE), about(400, FINE), about(400, FINE), 400 * MB]


@pytest.mark.parametrize("settings", [*EVERY_BLOCK, {"heap_period": 2}], ids=["direct", "table", "sampled"])
def test_blocks_that_threads_pass_around_are_all_seen_to_go(settings, tmp_path):
    play("trades", tmp_path, **settings)
    assert bytes_under("live", "trade", tmp_path)[0] == pytest.approx(100, abs=256)
    assert bytes_under("peak", "trade", tmp_path)[0] < 20_000


@pytest.mark.parametrize("period", [1, FINE])
def test_a_pause_hides_allocations_but_not_what_is_live(period, tmp_path):
    play("paused", tmp_path, heap_period=period)
    early, hold, in_pause, late = (about(size, period) for size in (60, 40, 50, 30))
    assert bytes_under("allocated", "early hold in_pause churn late", tmp_path) == [early, hold, 0, 0, late]
    assert bytes_under("live", "early hold in_pause churn late", tmp_path) == [0, hold, in_pause, 0, late]


@pytest.mark.parametrize("settings", [{}, {"rotate": "100ms"}, {"keep": "100ms"}, {"keep": "16K"},
                                      {"keep": "100ms", "events": "wall"}], ids=str)
def test_the_live_set_is_right_while_it_runs_and_from_any_dump(settings, tmp_path):
    live = [0, about(100, FINE), about(50, FINE)]
    environment = \
        {name: str(value) for name, value in with_heap(tmp_path, heap_period=FINE, **settings).items()}
    with subprocess.Popen([memory(), "long"], env=clean_environment() | environment, text=True,
                          stdin=subprocess.PIPE,
                          stdout=subprocess.PIPE) as host:
        assert host.stdout.readline() == "ready\n"
        selfprof("ctl", host.pid, "snapshot")
        assert bytes_under("live", "early hold late", *tmp_path.glob("snapshot-*")) == live
    dumps = [dump["path"] for dump in summary(*tmp_path.glob("*.sprof"))["dumps"]]
    assert bytes_under("live", "early hold late", *dumps) == live
    assert bytes_under("live", "early hold late", dumps[-1]) == live
    assert bytes_under("allocated", "hold", *dumps) == [0 if "keep" in settings else live[1]]
    if "rotate" in settings:
        assert len(dumps) > 3 and bytes_under("live", "early hold late", dumps[0], dumps[-1]) == live


@pytest.mark.parametrize("period", [1, FINE])
def test_what_a_child_inherits_counts_once_and_its_frees_are_its_own(period, tmp_path):
    play("forks", tmp_path, heap_period=period)
    assert bytes_under("live", "hold in_child", tmp_path) == [about(100, period), about(50, period)]


def test_a_table_that_cannot_grow_is_counted_and_the_host_runs_on(tmp_path):
    play("cramped", tmp_path, heap_period=2)
    heap = summary(tmp_path)["heap"]
    assert heap["unfollowed_bytes"] > MB and heap["unfollowed_bytes"] + heap["live"]["bytes"] <= 16.1 * MB
    assert "did not fit the profiler's table" in selfprof("report", tmp_path).stdout


@pytest.mark.parametrize("period", ["lots", "0", "-1", "off", "99999T"])
def test_a_bad_period_is_one_line_and_the_default(period, tmp_path):
    done = run([memory(), "maps"], env=with_heap(tmp_path, heap_period=period))
    assert done.stderr.count("\n") == 1 and f"SELFPROF_HEAP_PERIOD={period} " in done.stderr
    assert summary(tmp_path)["events"][-1]["period"] == 512 * 1024


def test_a_period_for_the_plain_library_names_the_other(tmp_path):
    assert "libselfprof-heap.so" in run(["true"], env=preload(tmp_path, heap_period="1M")).stderr


@pytest.mark.parametrize("order", ["{heap}:{plain}", "{plain}:{heap}", "{heap}"])
def test_both_libraries_profile_once_with_the_heap(order, tmp_path):
    program = compile_program("programs/memory.c", tmp_path, "-lm", "-Wl,--no-as-needed", *LINK_LIBRARY)
    both = order.format(heap=HEAP_LIBRARY, plain=LIBRARY)
    assert run([program, "paused"], env=preload(tmp_path / "run", heap_period=FINE)
               | {"LD_PRELOAD": both}).stderr == ""
    assert len(list(tmp_path.glob("run/*.sprof"))) == 1
    assert bytes_under("allocated", "hold in_pause", tmp_path / "run") == [about(40, FINE), 0]


def test_an_allocator_that_comes_first_is_named(tmp_path):
    done = run([memory(), "maps"], env=preload(tmp_path)
               | {"LD_PRELOAD": f"{allocator('jemalloc')}:{HEAP_LIBRARY}"})
    for said in done.stderr, selfprof("report", tmp_path).stdout:
        assert re.search("libjemalloc.* is loaded first", said)


def test_python_frames_are_in_heap_stacks(tmp_path):
    script = tmp_path / "app.py"
    script.write_text("import os\ndef keep(): return [bytes(10000) for _ in range(5000)]\n"
                      "kept = keep()\nos._exit(0)")
    run([sys.executable, script], env=with_heap(tmp_path / "run", heap_period=FINE))
    assert total(folded("-e", "heap-live", tmp_path / "run"), r"<module> \(app.py\);.*keep \(app.py\)") == \
        about(50.2, FINE)


@pytest.mark.parametrize("command", [
    ["sqlite3", ":memory:",
     "create table t as with recursive n(i) as (select 1 union all select i + 1 from n "
     "where i < 5000) select i, printf('%050d', i) s from n; select count(distinct s) from t"],
    ["llvm-nm", "--demangle", HEAP_LIBRARY]], ids=lambda command: command[0])
def test_with_period_1_bytes_and_calls_are_valgrinds(command, tmp_path):
    """The allowance is for what libc does differently under valgrind, or for our start. LLVM also allocates
    a signal stack, which is larger where the CPU has more registers than valgrind's."""
    command = [need(command[0]), *command[1:]]
    said = run([need("valgrind"), "--undef-value-errors=no", *command]).stderr.replace(",", "")
    calls, size = map(int, re.search(r"(\d+) allocs \d+ frees (\d+) bytes", said).groups())
    run(command, env=with_heap(tmp_path, heap_period=1))
    allocated = summary(tmp_path)["heap"]["allocated"]
    print(calls, size, allocated)
    assert calls > 1000 and allocated["blocks"] == pytest.approx(calls, abs=10)
    assert -4096 <= allocated["bytes"] - size <= 4096 + os.sysconf(SC_SIGSTKSZ) - 8192


@pytest.mark.parametrize("call", ["realloc(0, 10)", "reallocarray(0, 2, 5)", "aligned_alloc(16, 16)",
                                  "valloc(9)", "calloc(2, 5)", "_Znwm ? _Znwm(8) : malloc(8)"])
def test_any_function_may_make_the_first_allocation(call, tmp_path):
    (tmp_path / "first.c").write_text(
        "#include <stdlib.h>\nvoid *_Znwm(size_t) __attribute__((weak));\nvoid *volatile kept[3];\n"
        f"int main(void) {{ kept[0] = {call}; kept[1] = calloc(1, 9); kept[2] = malloc(9);"
        "return !kept[0]; }")
    run(["gcc", "-fno-builtin", "first.c"], cwd=tmp_path)
    assert run([tmp_path / "a.out"], env=with_heap(tmp_path / "run"), check=False).returncode == 0
