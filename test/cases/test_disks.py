"""The run's folder is on a small disk, is cleared, or goes out of reach."""
import os
import resource
import shutil
import tempfile
from pathlib import Path

import pytest

from accounting import summary
from harness import LIBRARY, TOOL, compile_program, folded, milliseconds, need, preload, run, selfprof
from probes import need_root
from tolerance import between, near

NOBODY = 65534


@pytest.fixture(scope="module")
def phased(tmp_path_factory):
    return compile_program("programs/phased.c", tmp_path_factory.mktemp("disks"), "-ldl")


def need_mounts(folder):
    if run([need("unshare"), "-m", "mount", "-t", "tmpfs", "none", folder], check=False).returncode:
        pytest.skip("needs the right to mount a file system")


def on_small_disk(folder, options, script):
    need_mounts(folder)
    return run(["unshare", "-m", "bash", "-ec",
                f"mount -t tmpfs -o {options} none {folder}; cd {folder}; {script}"])


SMALL_DISKS = {"size=2m": "head -c 900K /dev/zero >out", "size=64m,nr_inodes=500": "touch out{1..240}"}


@pytest.mark.parametrize("child", ["/bin/true", "(:)"])
@pytest.mark.parametrize("options", SMALL_DISKS)
def test_many_short_processes_leave_half_of_a_small_disk_and_one_says_so(tmp_path, options, child):
    write = SMALL_DISKS[options]
    done = on_small_disk(tmp_path, options,
                         f"LD_PRELOAD={LIBRARY} bash -ec "
                         f"'for i in {{1..600}}; do {child}; done; {write}; :'; "
                         f"rm out*; {TOOL} report")
    assert len(done.stderr.splitlines()) == 1 and "nearly full" in done.stderr
    assert "not recorded, because the disk was nearly full" in " ".join(done.stdout.split())


@pytest.mark.parametrize("options", SMALL_DISKS)
def test_many_separate_runs_and_their_seals_leave_it_too(phased, tmp_path, options):
    on_small_disk(tmp_path, options,
                  f"LD_PRELOAD={LIBRARY} bash -c 'for i in {{1..100}}; do {phased} early 2; done; :'; "
                  f"for i in {{1..400}}; do LD_PRELOAD={LIBRARY} /bin/true; done; {SMALL_DISKS[options]}")


@pytest.fixture
def open_folder():
    with tempfile.TemporaryDirectory() as path:
        os.chmod(path, 0o755)
        yield Path(path)


def limited_to(descriptors):
    return lambda: resource.setrlimit(resource.RLIMIT_NOFILE, (descriptors, 4096))


@pytest.mark.parametrize("descriptors", [1024, 4096])
@pytest.mark.parametrize("clean_up", ["rm -r top/run", "rm -r top", "rm top/run/*", "mv top/run moved"])
@pytest.mark.parametrize("series", [{"rotate": "100ms"}, {"rotate": "1h"}, {"keep": "1M"}], ids=str)
def test_a_series_of_dumps_goes_on_after_a_clean_up(phased, tmp_path, series, clean_up, descriptors):
    run([phased, "early", 120, "run", clean_up, "middle", 350, "late", 100, "signal", 9], check=False,
        cwd=tmp_path, env=preload("top/run", follow="off", **series), preexec_fn=limited_to(descriptors))
    assert milliseconds(folded(tmp_path / "top/run"), ";late;") == near(100)


def test_an_only_dump_that_was_deleted_is_put_back_whole(phased, tmp_path):
    run([phased, "early", 100, "run", "rm -r top", "late", 100], cwd=tmp_path, env=preload("top/run"))
    stacks = folded(tmp_path / "top/run")
    assert milliseconds(stacks, ";early;") == near(100) and milliseconds(stacks, ";late;") == near(100)
    assert summary(tmp_path / "top/run")["processes"][0]["ended"] == "exited"


def confine(how, folder):
    """The arguments that put folder/top/run out of the program's reach."""
    need_root()
    (folder / "jail").mkdir()
    if how == "hide":
        need_mounts(folder)
    return [how, {"user": NOBODY, "hide": folder / "top"}.get(how, folder / "jail")]


@pytest.mark.parametrize("how, settings, descriptors", [
    ("chroot", {"keep": "16K"}, 1024), ("chroot", {"keep": "16K"}, 4096), ("chroot", {"keep": "200ms"}, 1024),
    ("chroot", {"keep": "200ms", "events": "wall"}, 1024), ("hide", {"keep": "16K"}, 1024),
    ("user", {"keep": "16K"}, 1024), ("user", {"keep": "200ms", "follow": "off"}, 4096)], ids=str)
@pytest.mark.parametrize("early", [20, 500])
def test_a_flight_recorder_keeps_the_latest_out_of_reach_of_its_folder(phased, tmp_path, how, settings,
                                                                       descriptors, early):
    run([phased, "early", early, *confine(how, tmp_path), "middle", 1200, "late", 100],
        env=preload(tmp_path / "top/run", freq="5k", **settings), preexec_fn=limited_to(descriptors))
    stacks = folded(tmp_path / "top/run")
    assert milliseconds(stacks, ";early;") == 0 and milliseconds(stacks, ";late;") == between(90, 110)
    assert len(list(tmp_path.rglob("*.sprof"))) == 2 and not os.listdir(tmp_path / "jail")
    assert summary(tmp_path / "top/run")["trust"]["lost"] == 0


def test_so_it_does_for_a_user_who_can_see_the_folder_but_not_change_it(phased, open_folder):
    library = shutil.copy(LIBRARY, open_folder)
    run([phased, "early", 20, *confine("user", open_folder), "middle", 800, "late", 100],
        env=preload(open_folder / "run", keep="200ms") | {"LD_PRELOAD": library})
    stacks = folded(open_folder / "run")
    assert milliseconds(stacks, ";early;") == 0 and milliseconds(stacks, ";late;") == near(100)


def report(folder):
    return " ".join(selfprof("report", folder).stdout.split())


def test_taken_unawares_it_keeps_one_dump_of_the_latest_and_says_so(phased, tmp_path):
    run([phased, "early", 20, *confine("chroot-unseen", tmp_path), "late", 700],
        env=preload(tmp_path / "run", keep="200ms"))
    assert milliseconds(folded(tmp_path / "run"), ";early;") == 0 and not os.listdir(tmp_path / "jail")
    assert "keeps less than was asked" in report(tmp_path / "run")


def test_rotation_in_a_chroot_goes_on_in_one_dump_and_says_so(phased, tmp_path):
    run([phased, "early", 150, *confine("chroot", tmp_path), "late", 400],
        env=preload(tmp_path / "run", rotate="100ms"))
    assert milliseconds(folded(tmp_path / "run"), ";late;") == near(400) and not os.listdir(tmp_path / "jail")
    assert "A rotation was left out" in report(tmp_path / "run")
