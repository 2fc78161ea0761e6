"""--kernel: the kernel's frames, under the stack that entered it."""
import re

import pytest

import hostrun
from accounting import summary
from attaching import busy
from harness import TOOL, compile_program, folded, milliseconds, need, preload, run, selfprof, total
from probes import need_perf, perf_refusal
from steps import ORDINARY_USER, open_folder, public
from tolerance import near_share

DD = ["dd", "if=/dev/urandom", "of=/dev/null", "bs=1M", "count=150"]
WAYS = pytest.mark.parametrize("way", [[], ["--outside"]], ids=["preloaded", "outside"])


def need_kernel_names():
    need_perf(kernel=True)
    with open("/proc/kallsyms") as symbols:
        if not any(int(line.split()[0], 16) and "chacha" in line for line in symbols):
            pytest.skip("/proc/kallsyms gives no address of a ChaCha function here")


@WAYS
def test_the_kernels_code_is_under_the_call_once_and_is_sealed(way, tmp_path):
    need_kernel_names()
    selfprof("record", "--kernel", *way, "--no-page", "-o", tmp_path, "--", *DD)
    stacks, trust = folded(tmp_path), summary(tmp_path)["trust"]
    assert total(stacks, r"__libc_start_main.*;read;\[kernel\];.*chacha") > 0.2 * total(stacks)
    assert total(stacks, r"\[kernel\].*\[kernel\]") == 0
    assert total(stacks) / trust["used_cpu_ns"] == near_share(1, points=4)
    blind = [need("unshare"), "-m", "sh", "-c", 'mount --bind /dev/null /proc/kallsyms && exec "$@"', "-"]
    if run([*blind, "true"], check=False).returncode == 0:
        assert "chacha" in run([*blind, TOOL, "export", "-f", "folded", tmp_path]).stdout


@WAYS
def test_its_share_is_perfs(way, tmp_path):
    need_kernel_names()
    run([need("perf"), "record", "-q", "--no-bpf-event", "--no-buildid-cache", "-e", "task-clock", "-o",
         tmp_path / "perf.data", "--", *DD])
    leaves = run(["perf", "script", "-F", "ip,sym", "-i", tmp_path / "perf.data"]).stdout.splitlines()
    selfprof("record", "--kernel", *way, "--no-page", "-o", tmp_path / "run", "--", *DD)
    stacks = folded(tmp_path / "run")
    assert total(stacks, "chacha[^;]*$") / total(stacks) == \
        near_share(sum("chacha" in leaf for leaf in leaves) / len(leaves), points=8)


def test_a_fault_and_a_call_each_have_their_own_frames(tmp_path):
    need_kernel_names()
    (tmp_path / "two.c").write_text("""#include "host.h"\n#include <sys/mman.h>\n#include <sys/random.h>
        NAMED void touch(char *at) { for (int i = 0; i < 64; i++) at[i << 12] = 1; }
        NAMED void draw(void) { static char block[16384]; REQUIRE(getrandom(block, sizeof block, 0) > 0); }
        int main(void) { while (ms_on(CLOCK_PROCESS_CPUTIME_ID) < 700) {
            char *at = mmap(0, 64 << 12, 3, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
            touch(at); draw(); munmap(at, 64 << 12); } }""")
    run([compile_program(tmp_path / "two.c", tmp_path)], env=preload(tmp_path / "run", kernel="on"))
    stacks = folded(tmp_path / "run")
    assert milliseconds(stacks, r"main;touch;\[kernel\];.*(fault|abort)") > 20 and \
        milliseconds(stacks, "main;draw;.*chacha") > 5
    assert total(stacks, "touch;.*chacha") == 0


@WAYS
def test_two_callers_of_one_function_each_have_their_own_frames(way, tmp_path):
    need_kernel_names()
    (tmp_path / "two.c").write_text("""#include "host.h"\n#include <fcntl.h>
        static char block[1 << 16];
        NAMED void from_random(int fd) { for (int i = 0; i < 4; i++) REQUIRE(read(fd, block, 1 << 14) > 0); }
        NAMED void from_zero(int fd) { for (int i = 0; i < 99; i++) REQUIRE(read(fd, block, 1 << 16) > 0); }
        int main(void) { int random = open("/dev/urandom", 0), zero = open("/dev/zero", 0);
            while (ms_on(CLOCK_PROCESS_CPUTIME_ID) < 500) from_random(random), from_zero(zero); }""")
    selfprof("record", "--kernel", *way, "-o", tmp_path / "run",
             compile_program(tmp_path / "two.c", tmp_path))
    stacks = folded(tmp_path / "run")
    assert total(stacks, "from_random;.*chacha") > 0 and total(stacks, "from_zero;.*read_(iter_)?zero") > 0
    assert total(stacks, "from_zero;.*get_random_bytes_user|from_random;.*read_(iter_)?zero") == 0


def test_sleeps_are_not_interrupted_at_10_khz(tmp_path):
    need_perf(kernel=True)
    hostrun.compare(hostrun.hosts()["sleeper"], tmp_path,
                    settings={"SELFPROF_KERNEL": "on", "SELFPROF_FREQ": "10k"})


@WAYS
def test_without_the_right_it_is_the_ordinary_profile_and_one_line(way):
    need_perf(user=ORDINARY_USER)
    if not perf_refusal(kernel=True, user=ORDINARY_USER):
        pytest.skip("any user may sample the kernel here")
    folder = open_folder()
    done = run([public("selfprof"), "record", "--kernel", *way, "--no-page", "--no-report", "-o", folder,
                busy(), 100], user=ORDINARY_USER, check=False)
    assert len(re.findall("perf_event_paranoid", done.stderr)) == 1 and \
        milliseconds(folded(folder), "inner;burn") > 150
