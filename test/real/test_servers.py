"""Servers under bounded load on Unix sockets, stopped by SIGTERM."""
import os
import re
import shutil
import signal
import time
from concurrent.futures import ThreadPoolExecutor
from http.client import HTTPConnection

import pytest

from accounting import check_cpu_time, footprint, summary, whole_share
from attaching import check_agreement, watching
from harness import compile_program, folded, need, preload, run, selfprof, total
from heaps import with_heap
from probes import need_perf
from workloads import Missing, Redis, Server, prose

RECORDER_SECONDS = float(os.environ.get("RECORDER_SECONDS", 10))
RECORDER_KEEP_KB = int(os.environ.get("RECORDER_KEEP_KB", 64))


def redis(folder, env=None, **options):
    folder.mkdir(exist_ok=True)
    try:
        return Redis(folder, env, **options)
    except Missing as missing:
        pytest.skip(str(missing))


def wait_until(condition):
    deadline = time.monotonic() + 60
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.05)


def serve_redis(folder, env=None):
    """Returns what a client and an administrator see, and the outcome."""
    with redis(folder, env) as server:
        server.load(0.5)
        seen = [server.ask("flushall"), server.ask("eval", """
            for i = 1, 200000 do redis.call('set', 'key' .. i, string.rep(i, 10)) end
            return redis.call('dbsize')""", "0"), server.ask("bgsave")]
        wait_until(lambda: "rdb_bgsave_in_progress:0" in server.ask("info", "persistence"))
        seen += re.findall(r"rdb_last_bgsave_status:\w+", server.ask("info", "persistence"))
        outcome = server.stop()
    verdict = run([need("redis-check-rdb"), folder / "dump.rdb"]).stdout
    seen += re.findall(r"\d+ keys read|RDB looks OK", verdict)
    return [*seen, outcome.status, outcome.stderr], outcome


def test_redis_with_a_background_save(tmp_path):
    bare, _ = serve_redis(tmp_path / "bare")
    seen, outcome = serve_redis(tmp_path / "profiled", preload(tmp_path / "run"))
    assert seen == bare and "200000 keys read" in seen and outcome.status == 0
    stacks = check_cpu_time(tmp_path / "run", outcome)
    assert whole_share(stacks) >= 0.99
    assert total(stacks, "rdbSaveBackground;rdbSave") > 0
    assert [process["ended"] for process in summary(tmp_path / "run")["processes"]] == ["exited"] * 2


def test_redis_waits_under_whole_stacks(tmp_path):
    with redis(tmp_path, preload(tmp_path / "run", events="wall")) as server:
        for _ in range(4):
            server.load(0.05)
            time.sleep(0.5)
        outcome = server.stop()
    assert (outcome.status, outcome.stderr) == (0, b"")
    # The idle threads would make up the share by themselves, so the main one is also held to it alone.
    for threads in [], ["--thread", server.pid]:
        waits = [(stack, ns) for stack, ns in folded(tmp_path / "run", *threads) if "[blocked" in stack]
        print(f"{whole_share(waits):.1%} of {total(waits) / 1e9:.1f} s of waiting is in whole stacks")
        assert whole_share(waits) >= 0.95
        assert total(waits, r";main;aeMain;.*\[blocked: epoll_p?wait") >= 1.5e9


def test_a_leak_in_redis_under_load_is_the_first_row(tmp_path):
    module = compile_program("real/programs/leaky_module.c", tmp_path, "-shared", "-fPIC")
    with redis(tmp_path, with_heap(tmp_path / "run"), options=["--loadmodule", module]) as server:
        server.load(0.5)
        assert server.stop().status == 0
    report = selfprof("report", tmp_path / "run").stdout
    print(report)
    assert re.search(r"Live at the end.*\n.* audit_command ", report)


def test_redis_from_outside_agrees_with_the_library(tmp_path):
    need_perf()
    with redis(tmp_path, preload(tmp_path / "run")) as server:
        server.load()
        server.stop()
    with redis(tmp_path) as server, watching(server.pid, tmp_path / "outside"):
        server.load()
    check_agreement(tmp_path / "run", tmp_path / "outside")


def disk_kb(folder):
    """Of the dumps alone. One may be dropped while they are counted."""
    return int(run(["du", "-kc", *folder.glob("*.sprof")], check=False).stdout.split()[-2])


def test_a_flight_recorder_stays_flat_and_its_snapshots_read_whole(tmp_path):
    profile, readings, sequences = tmp_path / "run", [], []
    with redis(tmp_path, preload(profile, keep=f"{RECORDER_KEEP_KB}KiB", freq="10k")) as server:
        server.load(0.3)  # fills the set of keys
        end = time.monotonic() + RECORDER_SECONDS
        while time.monotonic() < end or len(readings) < 8:
            with ThreadPoolExecutor() as pool:
                load = pool.submit(server.load, 0.2)
                selfprof("ctl", server.pid, "snapshot")
                time.sleep(load.result())  # leaves the machine half of its time
            (snapshot,) = profile.glob("snapshot-*")
            read = summary(snapshot)
            assert read["warnings"] == [] and not any(dump["damaged"] for dump in read["dumps"])
            assert read["trust"]["samples"] > 0 and read["trust"]["whole_share"] >= 0.99
            sequences.append(max(dump["sequence"] for dump in read["dumps"]))
            shutil.rmtree(snapshot)
            readings.append(footprint(server.pid) | {"disk_kb": disk_kb(profile)})
        outcome = server.stop()
    assert (outcome.status, outcome.stderr) == (0, b"")
    half = len(readings) // 2
    early, late = ({name: max(reading[name] for reading in part) for name in part[0]}
                   for part in (readings[:half], readings[half:]))
    print(f"{len(readings)} snapshots, {sequences[-1]} rotations; peaks in each half:\n{early}\n{late}")
    assert sequences[-1] >= 2 or "RECORDER_KEEP_KB" in os.environ, "the recorder has not yet dropped anything"
    assert max(early["disk_kb"], late["disk_kb"]) <= 2 * RECORDER_KEEP_KB
    for name, slack in {"memory_kb": 2048, "mappings": 8, "descriptors": 2, "timers": 0}.items():
        assert late[name] <= early[name] + slack, name


def fetch(server, count):
    client, answers = HTTPConnection("localhost"), set()
    for _ in range(count):
        client.sock = server.connect()
        client.request("GET", "/prose.txt", headers={"Accept-Encoding": "gzip", "Connection": "close"})
        response = client.getresponse()
        answers.add((response.status, response.read()))
        client.close()
    return answers


def serve_nginx(folder, env=None):
    """Serves before and after a reload that replaces the workers. Returns what was seen and the outcome."""
    folder.mkdir()
    prose(folder / "prose.txt", 100_000)
    temporary = "".join(f"{kind}_temp_path {kind};"
                        for kind in ("client_body", "proxy", "fastcgi", "uwsgi", "scgi"))
    (folder / "nginx.conf").write_text(f"""
        daemon off; worker_processes 2; pid nginx.pid; {"user root;" if os.getuid() == 0 else ""}
        events {{}}
        http {{
            access_log access.log; {temporary}
            gzip on; gzip_types text/plain; gzip_comp_level 6;
            server {{ listen unix:{folder}/nginx.sock; root {folder}; }}
        }}""")
    argv = [need("nginx"), "-p", folder, "-c", "nginx.conf", "-e", "stderr"]
    with Server(argv, folder / "nginx.sock", env) as server, ThreadPoolExecutor() as pool:
        def workers():
            return set(run(["pgrep", "-P", server.pid], check=False).stdout.split())

        answers = set().union(*pool.map(fetch, [server] * 4, [40] * 4))
        old = workers()
        os.kill(server.pid, signal.SIGHUP)
        wait_until(lambda: len(workers() - old) == 2 and not workers() & old)
        answers = answers.union(*pool.map(fetch, [server] * 4, [40] * 4))
        outcome = server.stop()
    served = (folder / "access.log").read_text().count('" 200 ')
    return (answers, served, outcome.status, outcome.stderr), outcome


def test_nginx_with_workers_and_a_reload(tmp_path):
    bare, _ = serve_nginx(tmp_path / "bare")
    seen, outcome = serve_nginx(tmp_path / "profiled", preload(tmp_path / "run"))
    assert seen == bare and seen[1:3] == (320, 0)
    stacks = check_cpu_time(tmp_path / "run", outcome)
    assert whole_share(stacks) >= 0.99
    assert total(stacks, "ngx_spawn_process;.*;deflate") >= 0.5 * total(stacks)
    assert [process["ended"] for process in summary(tmp_path / "run")["processes"]] == ["exited"] * 5
