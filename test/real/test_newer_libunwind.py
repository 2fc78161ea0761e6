"""The library loads a libunwind that it was not built against: Debian 13's, from `make test-programs`."""
import platform
import shutil

import pytest

from harness import BUILD, LIBRARY, compile_program, folded, preload, run, selfprof, total

NAME = f"libunwind-{platform.machine()}.so.8"


@pytest.mark.parametrize("unwind", ["auto", "libunwind"])
def test_a_stack_that_needs_libunwind_is_whole_with_version_1_8(unwind, tmp_path):
    newer = next(BUILD.glob(f"libunwind-1.8/usr/lib/*/{NAME}"), None)
    if not newer or platform.machine() != "x86_64":
        pytest.skip("this needs x86-64, and Debian 13's libunwind8 in the build folder")
    # A copy beside the library is the first that it tries.
    shutil.copy(newer, tmp_path / NAME)
    env = preload(tmp_path / "run", unwind=unwind) | {"LD_PRELOAD": shutil.copy(LIBRARY, tmp_path)}
    done = run([compile_program("real/programs/needs_libunwind.c", tmp_path)], env=env)
    assert [line.split()[-1] for line in done.stdout.splitlines()][:1] == [str(tmp_path / NAME)]
    stacks = folded(tmp_path / "run")
    assert total(stacks, "^_start;.*main;by_expression;work") >= 0.9 * total(stacks)
    assert "libunwind, which could not be loaded" not in selfprof("report", tmp_path / "run").stdout
