"""The cached rules and the stepper give libunwind's answers, on real programs."""
import pytest

import hostrun
import workloads
from harness import BUILD, ROOT, compile_program, folded, need, preload, run, total


@pytest.fixture(scope="module")
def referee(tmp_path_factory):
    return compile_program("programs/differential.c", tmp_path_factory.mktemp("referee"), "-shared", "-fPIC",
                           f"-I{ROOT}", BUILD / "obj/common.a", "-Wl,-z,now")


def judge(referee, argv, folder):
    run(argv, cwd=folder, env={"LD_PRELOAD": referee})
    walks, frames, whole, different, first = (folder / "verdict").read_text().split(" ", 4)
    assert int(different) == 0, first
    assert int(walks) > 200 and int(frames) > 3 * int(walks) and int(whole) >= 0.9 * int(walks)


@pytest.mark.parametrize("name", ["odd_frames", "plugins", "cxx_plugin", "hard_frames"])
def test_stacks_of_odd_hosts_agree_with_libunwind(name, referee, tmp_path):
    source = hostrun.hosts().get(name) or pytest.skip("this host is for another CPU")
    judge(referee, [hostrun.build(source, tmp_path)], tmp_path)


@pytest.mark.parametrize("name", ["sqlite3", "python", "cc1plus"])
def test_stacks_of_real_programs_agree_with_libunwind(name, referee, tmp_path):
    need("g++" if name == "cc1plus" else name.replace("python", "python3"))
    judge(referee, getattr(workloads, name)(tmp_path, 0.3), tmp_path)


def test_frame_pointers_alone_give_the_callers(tmp_path):
    program = compile_program("hosts/split.c", tmp_path, "-O0", "-fno-omit-frame-pointer")
    run([program], env=preload(tmp_path / "run", unwind="fp"))
    stacks = folded(tmp_path / "run")
    assert total(stacks, "main;large;burn") > 0.45 * total(stacks)


def test_a_stack_past_the_depth_is_marked_as_cut(tmp_path):
    run([compile_program("hosts/deep.c", tmp_path)], env=preload(tmp_path / "run", depth=50))
    stacks = folded("--no-inline", tmp_path / "run")
    assert total(stacks, r"^\[cut\];(descend;){49}burn$") > 0.5 * total(stacks)
    assert not total(stacks, "main;.*burn")
