"""A signal that comes while the profile is sealed would have found the bare program gone."""
import shutil

import pytest

from harness import CFLAGS, LIBRARY, preload, run

HOST = r"""
#include "host.h"
static void trip(int sig) { _exit(sig); }
int main(int argc, char **argv)
{
    if (argc > 1)
        signal(SIGALRM, trip);
    return puts("buffered") < 0;
}
"""
# Its parent is the go-between.
SEALER = '#!/bin/sh\nread _ _ _ host _ </proc/$PPID/stat\nkill -ALRM "$host" && : >"${0%/*}/sent"\n'


@pytest.mark.parametrize("arguments", [[], ["handled"]], ids=["default", "handled"])
def test_a_signal_during_the_seal_neither_ends_the_program_nor_runs_its_handler(arguments, tmp_path):
    run(["gcc", *CFLAGS, "-xc", "-", "-o", tmp_path / "app"], stdin_text=HOST)
    (tmp_path / "selfprof").write_text(SEALER)
    (tmp_path / "selfprof").chmod(0o755)
    settings = preload(tmp_path / "run", format="folded") | {"LD_PRELOAD": shutil.copy(LIBRARY, tmp_path)}
    assert run([tmp_path / "app", *arguments], env=settings).stdout == "buffered\n"
    assert (tmp_path / "sent").exists()
