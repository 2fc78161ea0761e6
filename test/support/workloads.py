"""Real programs with fixed work to do, and their CPU time. The tests and the benchmark share them.

A workload is a function of a scratch folder and a scale that returns a command line. The command reads
nothing from standard input, and prints the same every time. Scale 1 is a second or two of CPU time.
"""
import os
import random
import shutil
import signal
import socket
import subprocess
import tempfile
import threading
import time
from dataclasses import dataclass
from pathlib import Path


class Missing(Exception):
    """A program is not installed."""


def find(program):
    """Prefers the system's program to a version manager's wrapper, which would be profiled with it."""
    found = shutil.which(program, path=f"/usr/bin:/usr/sbin:{os.environ['PATH']}")
    if not found:
        raise Missing(f"{program} is not installed")
    return found


@dataclass
class Outcome:
    status: int  # minus the signal, if one ended it
    stdout: bytes
    stderr: bytes
    user_s: float  # these two include the children that it waited for
    system_s: float
    elapsed_s: float

    @property
    def cpu_s(self):
        return self.user_s + self.system_s


class Process:
    """A command in its own process group. `env` is added to an environment that has no profiler in it."""

    def __init__(self, argv, env=None, cwd=None):
        inherited = {k: v for k, v in os.environ.items()
                     if not k.startswith(("SELFPROF_", "MAKE", "LD_PRELOAD", "DEBUGINFOD_URLS"))}
        self.argv = [str(word) for word in argv]
        self.outputs = tempfile.TemporaryFile(), tempfile.TemporaryFile()
        self.began = time.monotonic()
        self.child = subprocess.Popen(self.argv, env=inherited | {k: str(v) for k, v in (env or {}).items()},
                                      cwd=cwd, start_new_session=True, stdin=subprocess.DEVNULL,
                                      stdout=self.outputs[0], stderr=self.outputs[1])
        self.pid = self.child.pid

    def __enter__(self):
        return self

    def __exit__(self, *_):
        if self.child.returncode is None:
            os.killpg(self.pid, signal.SIGKILL)
            self.child.wait()
        for output in self.outputs:
            output.close()

    def is_running(self):
        return os.waitid(os.P_PID, self.pid, os.WEXITED | os.WNOHANG | os.WNOWAIT) is None

    def wait(self, timeout=300):
        watchdog = threading.Timer(timeout, os.killpg, (self.pid, signal.SIGKILL))
        watchdog.start()
        try:
            _, status, usage = os.wait4(self.pid, 0)
        finally:
            watchdog.cancel()
        elapsed = time.monotonic() - self.began
        self.child.returncode = os.waitstatus_to_exitcode(status)
        for output in self.outputs:
            output.seek(0)
        return Outcome(self.child.returncode, *(output.read() for output in self.outputs), usage.ru_utime,
                       usage.ru_stime, elapsed)


def measure(argv, env=None, cwd=None, timeout=300):
    """Runs a command to its end; one that outlasts `timeout` is killed."""
    with Process(argv, env, cwd) as process:
        return process.wait(timeout)


def sqlite3(folder, scale=1):
    return [find("sqlite3"), "-init", "/dev/null", ":memory:", f"""
        create table t(id integer primary key, k integer, word text);
        with recursive n(i) as (select 1 union all select i + 1 from n where i < {int(300_000 * scale)})
        insert into t
            select i, i * 7919 % 10007, printf('%x-%d', i * 2654435761 % 1000003, i % 97) from n;
        create index by_word on t(word);
        select count(*), sum(length(word)) from t where word like '%a%1';
        select k, count(distinct word) c from t group by k order by c desc, k limit 3;
        select count(*), sum(b.k) from t a join t b on a.word = b.word;
        select max(s) from (select sum(k) over (order by id rows 20 preceding) s from t);"""]


def python(folder, scale=1):
    return [find("python3"), "-I", "-c", f"""if True:
        import json, re
        def tree(depth):
            return {{"name": f"node{{depth}}", "kids": [tree(depth - 1) for _ in range(3 * (depth > 0))]}}
        def size(node):
            return 1 + sum(map(size, node["kids"]))
        check = 0
        for _ in range({max(1, int(100 * scale))}):
            text = json.dumps(tree(7))
            check += size(json.loads(text)) + len(sorted(re.findall(r"node\\d", text), key=str.upper))
        print(check)"""]


def cc1plus(folder, scale=1):
    """The compiler proper, with no driver: one process, with deep and varied stacks."""
    compiler, source = find("g++"), Path(folder) / "containers.ii"
    text = "#include <algorithm>\n#include <map>\n#include <string>\n#include <vector>\n" + "".join(f"""
        struct Key{i} {{ int n; std::string s; bool operator<(const Key{i} &o) const {{ return n < o.n; }} }};
        int count{i}(std::vector<Key{i}> keys) {{
            std::map<Key{i}, int> seen;
            std::stable_sort(keys.begin(), keys.end());
            for (auto &key : keys) seen[key]++;
            return seen.size();
        }}""" for i in range(max(1, round(2 * scale))))
    subprocess.run([compiler, "-E", "-x", "c++", "-", "-o", source], input=text, text=True, check=True)
    proper = subprocess.check_output([compiler, "-print-prog-name=cc1plus"], text=True).strip()
    return [proper, "-quiet", "-fpreprocessed", "-O2", "-frandom-seed=1", str(source), "-o", "-"]


def prose(path, size):
    """Writes about `size` bytes of seeded words, in lines."""
    dice = random.Random(1)
    words = ["".join(dice.choices("etaoinshrdlucmfw", k=dice.randint(2, 10))) for _ in range(5000)]
    path.write_text("".join(" ".join(dice.choices(words, k=10)) + "\n" for _ in range(int(size) // 70)))
    return str(path)


def xz(folder, scale=1):
    text = prose(Path(folder) / "prose.txt", 4e6 * scale)
    return [find("xz"), "-T2", "--block-size=1MiB", "--stdout", text]


def perl(folder, scale=1):
    return [find("perl"), "-e", r"""
        my $check = 0;
        for my $round (1 .. shift) {
            my %seen;
            $seen{sprintf "%x", $_ * 2654435761 % 100003}++ for 1 .. 20000;
            my $text = join " ", sort { $seen{$a} <=> $seen{$b} or $a cmp $b } keys %seen;
            $check += $text =~ s/([a-f]+)(\d)/$2 . uc $1/ge;
        }
        print "$check\n";""", str(max(1, int(30 * scale)))]


class Server(Process):
    """A server that listens on a Unix socket. Entering waits until it does."""

    def __init__(self, argv, address, env=None, cwd=None):
        self.address = str(address)
        super().__init__(argv, env, cwd)

    def __enter__(self):
        deadline = time.monotonic() + 60
        while self.is_running() and time.monotonic() < deadline:
            try:
                self.connect().close()
                return self
            except OSError:
                time.sleep(0.02)
        outcome = self.wait(timeout=0)
        self.__exit__()
        raise RuntimeError(f"{self.argv} did not start: {outcome}")

    def connect(self):
        connection = socket.socket(socket.AF_UNIX)
        try:
            connection.settimeout(60)
            connection.connect(self.address)
        except OSError:
            connection.close()
            raise
        return connection

    def stop(self):
        os.kill(self.pid, signal.SIGTERM)
        return self.wait(timeout=60)


class Redis(Server):
    """redis-server with no network port. `launcher` is a command to run it under."""

    def __init__(self, folder, env=None, launcher=(), options=()):
        self.client, self.benchmark = find("redis-cli"), find("redis-benchmark")
        address = Path(folder) / "redis.sock"
        # The checker is the server under another name, from a package that starts no service.
        server = Path(folder) / "redis-server"
        server.unlink(missing_ok=True)
        server.symlink_to(find("redis-check-rdb"))
        super().__init__([*launcher, server, "--port", 0, "--unixsocket", address, "--save", "",
                          "--dir", folder, *options], address, env)

    def ask(self, *words):
        argv = [self.client, "-s", self.address, *words]
        return subprocess.check_output(argv, text=True, timeout=60).strip()

    def load(self, scale=1):
        """Sends a fixed number of requests over a bounded set of keys, and returns the seconds it took."""
        outcome = measure([self.benchmark, "-s", self.address, "-q", "-c", 8, "-P", 16, "-r", 10_000,
                           "-n", int(160_000 * scale), "-t", "set,get,incr,lpush,lpop,sadd,hset,zadd"])
        if outcome.status != 0:
            raise RuntimeError(f"redis-benchmark failed: {outcome}")
        return outcome.elapsed_s
