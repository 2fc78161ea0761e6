"""Recording from outside, of jobs that change the ground under it."""
import os
import re
import shutil
import signal
import time

import pytest

from accounting import summary
from attaching import busy, finish, recording, running
from harness import TOOL, folded, milliseconds, need, run, selfprof, total
from probes import need_perf, need_root, perf_refusal
from steps import ORDINARY_USER, open_folder, public
from tolerance import near_share

QUIETLY = ["record", "--outside", "--no-page"]


@pytest.fixture(autouse=True)
def perf():
    need_perf()


def test_a_job_can_unmount_what_it_ran_a_program_from_and_the_names_stay(tmp_path):
    (tmp_path / "mount").mkdir()
    job = [need("unshare"), "-m", "sh", "-ec", f"mount -t tmpfs none mount; cp {busy()} mount/app; "
           "mount/app 300 || true; umount mount || { sleep 2; umount mount; }"]
    if run(job, cwd=tmp_path, check=False).returncode:
        pytest.skip("this user cannot mount a file system")
    run([TOOL, *QUIETLY, "-o", "run", "--", *job], cwd=tmp_path)
    assert milliseconds(folded(tmp_path / "run"), "work;inner;burn") > 0


def test_programs_that_are_cut_short_after_they_ran_do_not_end_the_recorder(tmp_path):
    script = f"for i in $(seq 20); do cp {busy()} app$i; ./app$i 30; : >app$i; done; exit 9"
    assert run([TOOL, *QUIETLY, "-o", "run", "sh", "-c", script], cwd=tmp_path, check=False).returncode == 9
    assert total(folded(tmp_path / "run")) > 0


def test_the_system_time_of_brief_children_is_shown_to_an_ordinary_user():
    if not perf_refusal(kernel=True, user=ORDINARY_USER):
        pytest.skip("an ordinary user may sample the kernel here")
    folder, read = open_folder(), "dd if=/dev/urandom of=/dev/null bs=1M count=25"
    done = run([public("selfprof"), *QUIETLY, "-o", folder, "sh", "-c", f"{read}; " * 8 + "true"],
               user=ORDINARY_USER)
    assert total(folded(folder), r"^\[system time") / summary(folder)["trust"]["used_cpu_ns"] == \
        near_share(1, 15)
    assert "perf_event_paranoid" in done.stderr


def test_a_loss_at_the_very_end_is_counted(tmp_path):
    if int(os.uname().release.split(".")[0]) < 6:
        pytest.skip("before Linux 6.0 an event does not count its losses")
    with running(busy(), "spin") as target, \
            recording("-F", "10k", "-o", tmp_path, "-p", target.pid) as recorder:
        recorder.send_signal(signal.SIGSTOP)
        time.sleep(1)
        target.stdin.close()
        target.wait()
        finish(recorder, signal.SIGCONT)
    assert summary(tmp_path)["trust"]["lost"] > 0


def test_each_attach_has_a_folder_of_its_own_and_its_hints_attach_again(tmp_path):
    with running(busy(), "waits") as target:
        said = [selfprof("record", "--no-page", "--duration", "700ms", "-p", target.pid, cwd=tmp_path).stderr
                for _ in range(2)]
    assert sorted(path.name for path in tmp_path.iterdir()) == [
        f"selfprof-busy-{target.pid}{end}" for end in ("", "-2")]
    assert set(re.findall(r"record --wall (.*)", "".join(said))) <= {f"-p {target.pid}"}


def test_an_exec_that_the_kernel_hides_is_named():
    need_root()
    folder = open_folder()
    os.chmod(shutil.copy(busy(), folder / "hidden"), 0o711)
    done = run([public("selfprof"), *QUIETLY, "-o", "run", "sh", "-c", "exec ./hidden 500"], cwd=folder,
               user=ORDINARY_USER, check=False)
    assert done.returncode == 7 and "setuid or unreadable program" in done.stderr
