"""Many alarms, stops and masked waits, none of which a sample may upset: 100,000 of each by default."""
import os

import pytest

from harness import compile_program, preload, run

TRIES = int(float(os.environ.get("SOAK_SECONDS", 600)) * 100000 / 600)


@pytest.mark.parametrize("host, verdict", [
    ("alarm_restart", "alone: 0 lost\nwith SA_RESTART: 0 failed\nbeside a thread: 0 lost\n"),
    ("stop_cont", "every sleep ran its course\n" * 2),
    ("masked_waits", "0 returned with no handler run\n")], ids=lambda text: text.split()[0])
def test_no_call_ends_otherwise_than_it_would_bare(host, verdict, tmp_path):
    program = compile_program(f"hosts/{host}.c", tmp_path)
    done = run([program], env=preload(tmp_path / "run") | {"HOST_TRIES": TRIES}, timeout=120 + TRIES / 100)
    print(done.stderr)
    assert done.stdout == verdict
