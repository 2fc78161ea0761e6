"""The heap's first screen says what its figures are of, where that is not one whole run of one process."""
import os
import re
import subprocess
import time

import pytest

from harness import clean_environment, compile_program, run, selfprof
from heaps import with_heap

SOURCE = r"""#include "host.h"
#include <sys/wait.h>
static void *volatile blocks[500];
NAMED void fill(void) { for (int i = 0; i < 500; i++) blocks[i] = memset(malloc(100000), 1, 100000); }
int main(int argc, char **argv) {
    int mode = argv[argc - 1][0];
    for (int i = 0; mode == 'c' && i < 8; i++, wait(NULL))
        if (!fork()) return fill(), 0;
    if (mode == 'c') return 0;
    fill();
    if (mode == 'd' && fork()) return 0;
    if (mode == 'd') { while (getchar() > 0) {} return burn(100), 0; }
    for (int i = 0; mode == 'e' && i < 500; i++) free(blocks[i]);
    for (int i = 0; mode == 'm' && i < 200000; i++) free(blocks[0] = malloc(9));
    if (mode == 'e') return malloc_trim(0), burn(600), 0;
    puts("ready"), fflush(stdout), getchar();
}"""


@pytest.fixture(scope="module")
def program(tmp_path_factory):
    folder = tmp_path_factory.mktemp("doubts")
    (folder / "doubts.c").write_text(SOURCE)
    return compile_program(folder / "doubts.c", folder, "-include", "malloc.h", "-D_GNU_SOURCE")


def live(folder):
    return selfprof("report", "-e", "heap-live", folder).stdout


def started(program, mode, folder):
    settings = {name: str(value) for name, value in with_heap(folder).items()}
    return subprocess.Popen([program, mode], env=clean_environment() | settings, text=True,
                            stdin=subprocess.PIPE, stdout=subprocess.PIPE)


def test_children_that_come_and_go_are_not_growth(program, tmp_path):
    run([program, "children"], env=with_heap(tmp_path))
    assert "at each one's end, summed over 8 processes" in live(tmp_path) and "growing" not in live(tmp_path)


def test_a_daemons_inheritance_is_said_not_to_be_followed(program, tmp_path):
    with started(program, "daemon", tmp_path) as parent:
        os.waitid(os.P_PID, parent.pid, os.WEXITED | os.WNOWAIT)
        parent.communicate()
    assert "outlived its parent" in live(tmp_path)


def test_an_idle_process_is_flat_and_a_paused_one_is_not_of_now(program, tmp_path):
    began = time.monotonic()
    with started(program, "idle", tmp_path) as server:
        server.stdout.readline()
        time.sleep(min(2 * (time.monotonic() - began) + 0.2, 20))
        assert "live now" in live(tmp_path) and re.search("fill .*flat since", live(tmp_path))
        selfprof("ctl", tmp_path, "stop")
        assert "live when recording stopped" in live(tmp_path)


def test_a_peak_from_before_the_recording_is_not_taken_for_unseen_memory(program, tmp_path):
    run([program, "early"], env=with_heap(tmp_path, keep="100ms"))
    assert "Memory" in live(tmp_path) and "direct mappings" not in live(tmp_path)


def test_a_full_dump_ends_what_is_known(program, tmp_path):
    run([program, "many"], env=with_heap(tmp_path, heap_period=1, max_size="256K"))
    assert "live when recording stopped" in live(tmp_path) and "recorded until then" in live(tmp_path)


def test_a_period_that_is_too_coarse_is_named(program, tmp_path):
    run([program, "idle"], env=with_heap(tmp_path, heap_period="1G"))
    assert re.search("too coarse|never touched", selfprof("report", tmp_path).stdout)  # the second if sampled
