"""Debug data, programs and sources from elfutils' debuginfod. The server cannot be told to listen on one
address, so it and its clients run in a network namespace that has only a loopback interface."""
import shutil
import subprocess
import sys
import time
from types import SimpleNamespace

import pytest

from addresses import BOUNDS, SOURCE, build_id, dump_at, functions, read_seal
from harness import ROOT, TOOL, clean_environment, need, run

URL = "http://127.0.0.1:8002"
WITH_LOOPBACK = """
import fcntl, os, socket, struct, sys
SIOCSIFFLAGS, IFF_UP = 0x8914, 1
fcntl.ioctl(socket.socket(), SIOCSIFFLAGS, struct.pack("16sH22x", b"lo", IFF_UP))
print(flush=True)
os.execv(sys.argv[1], sys.argv[1:])
"""
ASK = """
import http.client, sys
connection = http.client.HTTPConnection("127.0.0.1", 8002)
connection.request("GET", sys.argv[1])
sys.exit(connection.getresponse().status != 200)
"""


@pytest.fixture(scope="module")
def server(tmp_path_factory):
    isolated = [need("unshare"), "--map-root-user", "--net"]
    if run([*isolated, "true"], check=False).returncode:
        pytest.skip("network namespaces are not allowed here")
    served = tmp_path_factory.mktemp("served")
    shutil.copy(ROOT / "test/programs/named.c", served)
    run(["gcc", "-O2", "-g", served / "named.c", "-o", served / "named"])
    stripped = tmp_path_factory.mktemp("stripped") / "named"
    run(["strip", served / "named", "-o", stripped])
    command = [*isolated, sys.executable, "-c", WITH_LOOPBACK, need("debuginfod"), "-F", "-d", ":memory:",
               served]
    with subprocess.Popen(command, env=clean_environment(), stdout=subprocess.PIPE,
                          stderr=subprocess.DEVNULL) as process:
        try:
            assert process.stdout.readline()
            inside = [need("nsenter"), f"--target={process.pid}", "--user", "--net", "--preserve-credentials"]
            deadline = time.monotonic() + 60
            while run([*inside, sys.executable, "-c", ASK, f"/buildid/{build_id(stripped)}/debuginfo"],
                      check=False).returncode:
                assert time.monotonic() < deadline, "debuginfod did not index the program"
                time.sleep(0.1)
            yield SimpleNamespace(inside=inside, stripped=stripped, source=served / "named.c",
                                  at=functions(served / "named")["hidden"][0])
        finally:
            process.kill()


def ask(server, folder, *arguments, url=URL):
    env = {"DEBUGINFOD_CACHE_PATH": folder / "cache", "no_proxy": "*",
           **({"DEBUGINFOD_URLS": url} if url else {})}
    return run([*server.inside, TOOL, *arguments], env=env)


def test_debug_data_is_fetched_only_where_urls_are_set(server, tmp_path):
    dump = dump_at(tmp_path / "1.sprof", server.stripped, [server.at])
    ask(server, tmp_path, "seal", "--at-exit", tmp_path)
    ask(server, tmp_path, "seal", dump, url=None)
    assert read_seal(dump)[server.at].quality == BOUNDS and not (tmp_path / "cache").exists()
    ask(server, tmp_path, "seal", dump)
    entry = read_seal(dump)[server.at]
    assert (entry.quality, entry.frames[-1].function) == (SOURCE, "hidden")


def test_a_missing_program_is_fetched_for_its_instructions(server, tmp_path):
    dump = dump_at(tmp_path / "1.sprof", server.stripped, [server.at], recorded_path="/gone/named")
    assert "ret" in ask(server, tmp_path, "annotate", "--asm", "hidden", dump).stdout


def test_a_missing_source_file_is_fetched(server, tmp_path):
    dump = dump_at(tmp_path / "1.sprof", server.stripped, [server.at])
    hide = [need("unshare"), "--mount", "sh", "-c", 'mount -t tmpfs none "$0" && exec "$@"',
            server.source.parent]
    elsewhere = SimpleNamespace(inside=[*server.inside, *hide])
    listing = ask(elsewhere, tmp_path, "annotate", "hidden", dump).stdout
    assert "uint64_t hidden(uint64_t rounds)" in listing and f"{tmp_path}/cache/" in listing


def test_a_server_that_is_down_is_one_warning(server, tmp_path):
    dump = dump_at(tmp_path / "1.sprof", server.stripped, [server.at])
    done = ask(server, tmp_path, "seal", dump, url="http://127.0.0.1:8003")
    assert done.stderr.count("check DEBUGINFOD_URLS") == 1 and read_seal(dump)[server.at].quality == BOUNDS
