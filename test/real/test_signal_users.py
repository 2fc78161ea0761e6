"""Programs that live by signals and job control behave as they do bare, with each source and user."""
import os
import re
import select
import subprocess
import time

import pytest

from harness import LIBRARY, clean_environment, need, run
from probes import need_root
from steps import ORDINARY_USER, open_folder, public

SOURCES = {"perf": {}, "tick": {"SELFPROF_SOURCE": "timer"}, "wall": {"SELFPROF_EVENTS": "wall"}}

PYTHON_TIMEOUTS = """
import hashlib, os, signal, threading
def work():
    while True:
        hashlib.sha256(bytes(1 << 22))
def expire(*_):
    raise TimeoutError
signal.signal(signal.SIGALRM, expire)
threading.Thread(target=work, daemon=True).start()
never, _ = os.pipe()
for _ in range(100):
    try:
        signal.setitimer(signal.ITIMER_REAL, 0.02, 2)
        os.read(never, 1)
    except TimeoutError:
        signal.setitimer(signal.ITIMER_REAL, 0)
print("timed out")
"""
PYTHON_CHILDREN = """
import asyncio, multiprocessing, signal
async def main():
    child = await asyncio.create_subprocess_exec("sleep", "100")
    asyncio.get_running_loop().add_signal_handler(signal.SIGUSR1, child.terminate)
    await (await asyncio.create_subprocess_shell("kill -USR1 $PPID")).wait()
    print(await child.wait())
asyncio.run(main())
with multiprocessing.Pool(2) as pool:
    print(pool.map(sum, [range(10 ** 6)] * 4))
"""
JAVA = """class Hook { public static void main(String[] words) throws Exception {
    Runtime.getRuntime().addShutdownHook(new Thread(() -> System.out.println("hook")));
    new ProcessBuilder("sh", "-c", "kill -TERM $PPID").start();
    Thread.sleep(100000);
} }"""
NODE = """process.on("SIGUSR2", () => { console.log("told"); process.exit(3); });
require("child_process").exec("kill -USR2 " + process.pid); setTimeout(() => {}, 100000);"""
PERL = """pipe(R, W); $SIG{ALRM} = sub { die "late\\n" };
eval { alarm 1; sysread(R, $byte, 1) }; print $@; system("kill -INT \\$\\$"); print $? & 127"""

# By the program that is needed: a script for the shell, and its $1.
SCENES = {
    "timeout": ("timeout 0.2 sleep 100; echo $?; timeout -s KILL 0.2 sh -c 'while :; do :; done'; echo $?",
                ""),
    "make": (r"printf '%%:\n\t@sleep 0.1; echo made\n' | make -j3 -f - a b c d", ""),
    "git": ("git init -q r && cd r && seq 99999 >f && git add f && git -c user.name=a -c user.email=a@b "
            "commit -qm m && git gc -q && git grep --threads 2 -c 9 && git log -p | sed -n '9{p;q}'", ""),
    "perl": ('perl -e "$1"', PERL),
    "python3-timeouts": ('python3 -c "$1"', PYTHON_TIMEOUTS),
    "python3-children": ('python3 -c "$1"', PYTHON_CHILDREN),
    "node": ('node -e "$1"; echo $?', NODE),
    "java": ('echo "$1" >Hook.java; java -Xshare:auto -XX:TieredStopAtLevel=1 Hook.java; echo $?', JAVA),
    "strace": ("strace -f -o /dev/null timeout 0.3 sleep 100; echo $?", ""),
}
_bare = {}


@pytest.fixture(params=[(source, who) for source in SOURCES for who in ("user", "root")], ids="-".join)
def setting(request):
    """The environment of a profiled run, the user, and the run's folder."""
    source, who = request.param
    if who == "root":
        need_root()
    dumps = open_folder()
    environment = {"LD_PRELOAD": str(public(LIBRARY.name)), "SELFPROF_OUTPUT": str(dumps), **SOURCES[source]}
    yield environment, None if who == "root" else ORDINARY_USER
    assert list(dumps.glob("*.sprof"))


def outcome(scene, environment, user):
    folder = open_folder()
    done = run(["sh", "-c", SCENES[scene][0], "sh", SCENES[scene][1]], user=user, cwd=folder, check=False,
               env={"HOME": folder, "PATH": "/usr/bin:/bin", **environment}, timeout=300)
    return done.returncode, done.stdout


@pytest.mark.parametrize("scene", SCENES)
def test_a_program_that_uses_signals_ends_as_it_does_bare(scene, setting):
    need(scene.split("-")[0])
    if scene not in _bare:
        _bare[scene] = outcome(scene, {}, ORDINARY_USER)
    assert _bare[scene][0] == 0 and _bare[scene][1]
    assert outcome(scene, *setting) == _bare[scene]


def test_ctrl_z_fg_and_ctrl_c_work_in_an_interactive_shell(setting):
    environment, user = setting
    ours, theirs = os.openpty()

    def type_and_await(keys, pattern):
        os.write(ours, keys)
        seen, deadline = b"", time.monotonic() + 60
        while not re.search(pattern, seen, re.S):
            assert select.select([ours], [], [], max(0, deadline - time.monotonic()))[0], seen
            seen += os.read(ours, 4096)

    shell = subprocess.Popen([need("setsid"), "--ctty", need("env"), "--default-signal=INT,TSTP",
                              need("bash"), "--norc", "--noediting", "-i"], user=user, cwd="/",
                             env=clean_environment() | environment | {"PS1": "ready>", "HISTFILE": ""},
                             stdin=theirs, stdout=theirs, stderr=theirs)
    try:
        type_and_await(b"", b"ready>")
        type_and_await(b"sed -u s/ping/pong/\n", b"pong/")
        for _ in range(20):
            type_and_await(b"ping\n", b"pong")
            type_and_await(b"\x1a", b"Stopped.*ready>")
            type_and_await(b"fg\n", b"pong/")
        type_and_await(b"ping\n", b"pong")
        type_and_await(b"\x03", b"ready>")
        type_and_await(b"echo status $?\n", b"status 130")
        os.write(ours, b"exit 7\n")
        assert shell.wait(60) == 7
    finally:
        shell.kill()
        os.close(ours)
        os.close(theirs)
