"""Real programs give under gVisor what they give bare there, and leave a profile with whole stacks."""
import pytest

from accounting import whole_share
from harness import folded, need, preload, total

PROGRAMS = {
    "python3": ("""python3 -c '
import concurrent.futures, json, subprocess, time, zlib
def work(n):
    time.sleep(0.002)
    return zlib.crc32(json.dumps([{"n": i * n} for i in range(9000)]).encode())
with concurrent.futures.ThreadPoolExecutor(4) as pool:
    print(sum(pool.map(work, range(100))), subprocess.check_output(["echo", "child"]))'""", "PyEval"),
    "sqlite3": ("sqlite3 :memory: 'with recursive c(x) as (select 1 union all select x + 1 from c "
                "where x < 3000000) select sum(x * x % 7) from c'", "sqlite3VdbeExec"),
    "sed": ("seq 2000000 | sed s/1/2/ | sort | cksum", "__libc_start_main"),
    "make": ("printf 'all: a b c d\\na b c d:\\n\\t@seq 600000 | gzip | cksum\\n' | make -j2 -f -",
             "__libc_start_main"),
    "xz": ("seq 500000 | xz -T3 --block-size=500K | cksum", "start_thread;.*lzma"),
}


@pytest.mark.thorough
@pytest.mark.parametrize("guest", ["gvisor-2022", "gvisor-2024"], indirect=True)
@pytest.mark.parametrize("name", PROGRAMS)
def test_a_program_is_unharmed_and_profiled(guest, name, tmp_path):
    need(name)
    script, hot = PROGRAMS[name]
    bare, profiled = (guest.run(["sh", "-ec", script], tmp_path, env, "nobody").stdout
                      for env in ({}, preload(tmp_path / "run")))
    assert bare and profiled == bare
    stacks = folded(tmp_path / "run")
    assert total(stacks, hot) > total(stacks) / 4
    assert whole_share(stacks) >= 0.9
