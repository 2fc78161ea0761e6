"""Talks to agent.c in a running guest: runs commands there, and carries their folders in and out."""
import io
import os
import platform
import select
import signal
import struct
import subprocess
import tarfile
import time
from pathlib import Path

import pytest

from harness import clean_environment

READY = b"\nagent ready\n"
NOBODY = 65534
HUNG = -1
# The guest's own clock limits a command. This limit, in real seconds, is for a guest that has frozen.
PATIENCE = 900


def compiler_prefix(cpu):
    return "" if cpu == platform.machine() else f"{cpu}-linux-gnu-"


def packed(item):
    if isinstance(item, int):
        return struct.pack("=q", item)
    if isinstance(item, list):
        return packed(len(item)) + b"".join(map(packed, item))
    data = item if isinstance(item, bytes) else os.fsencode(str(item))
    return packed(len(data)) + data


class Guest:
    """`argv` starts the guest, with the agent on its standard input and output."""
    most_repeats = 1

    def __init__(self, argv, log, cpu, library, root=None, time_limit=60):
        self.time_limit = time_limit
        self.cpu, self.prefix, self.library, self.log = cpu, compiler_prefix(cpu), library, log
        self.options = ["--symfs", root] if root else []
        self.sent = {}
        with open(log, "w") as errors:
            self.process = subprocess.Popen([str(word) for word in argv], stdin=subprocess.PIPE,
                                            stdout=subprocess.PIPE, stderr=errors, env=clean_environment(),
                                            bufsize=0, start_new_session=True)
        self.greeting = b""

    def wait_until_ready(self):
        """Returns what was said instead, if the guest ended."""
        try:
            while not self.greeting.endswith(READY):
                self.greeting += self.read(1)
        except EOFError:
            said = self.greeting.decode(errors="replace") + self.log.read_text()
            return said[-2000:] or "it said nothing"
        self.signal(signal.SIGSTOP)
        return None

    def signal(self, number):
        if self.process.poll() is None:
            os.killpg(self.process.pid, number)

    def close(self):
        self.signal(signal.SIGKILL)
        self.process.communicate()

    def read(self, size):
        data, deadline = b"", time.monotonic() + PATIENCE
        while len(data) < size:
            if not select.select([self.process.stdout], [], [], max(deadline - time.monotonic(), 0))[0]:
                raise TimeoutError("the guest has frozen")
            more = self.process.stdout.read(min(size - len(data), 1 << 16))
            if not more:
                raise EOFError(f"the guest has ended: {data[-2000:]!r}")
            data += more
        return data

    def read_number(self):
        return struct.unpack("=q", self.read(8))[0]

    def call(self, argv, cwd="/", env=None, user=None, stdin=b""):
        """Runs a command, and carries no files. The outcome has bytes for output, and `cpu_s`."""
        environment = [f"{name}={value}" for name, value in ({"PATH": "/usr/bin:/bin"} | (env or {})).items()]
        items = NOBODY if user else 0, self.time_limit, cwd, list(argv), environment, stdin
        request = memoryview(b"".join(map(packed, items)))
        try:
            # An idle guest's clock skips ahead, which would keep a core busy between commands.
            self.signal(signal.SIGCONT)
            while request:
                request = request[self.process.stdin.write(request):]
            status, cpu_us = self.read_number(), self.read_number()
            out, err = self.read(self.read_number()), self.read(self.read_number())
            self.signal(signal.SIGSTOP)
        except BaseException:
            self.close()
            raise
        if status == HUNG:
            pytest.fail(f"{argv} hung:\n{out}{err}")
        outcome = subprocess.CompletedProcess(argv, os.waitstatus_to_exitcode(status), out, err)
        outcome.cpu_s = cpu_us / 1e6
        return outcome

    def shell(self, script, stdin=b""):
        done = self.call(["sh", "-ec", script], stdin=stdin)
        assert done.returncode == 0, f"{script} gave {done.returncode}: {done.stderr}"
        return done.stdout

    def send(self, folder):
        """Copies what is new in a folder to the same path in the guest, and clears the last folder away."""
        if folder not in self.sent:
            self.shell("".join(f"rm -rf '{old}'; " for old in self.sent) +
                       f"mkdir -p '{folder}'; cd '{folder}'; chmod 777 .; "
                       "while cd .. && [ $PWD != / ]; do chmod a+x .; done")
            self.sent = {folder: set()}
        new = set(os.listdir(folder)) - self.sent[folder]
        if new:
            archive = io.BytesIO()
            with tarfile.open(fileobj=archive, mode="w:gz") as tar:
                for name in new:
                    tar.add(folder / name, name)
            self.shell(f"tar -xzC '{folder}'", archive.getvalue())
            self.sent[folder] |= new

    def fetch(self, folder):
        """Copies back the folders that are new there, which is where dumps are."""
        listed = self.call(["ls", "-Ap"], folder).stdout.decode().split("\n")
        new = [name for name in listed if name.endswith("/") and name[:-1] not in self.sent[folder]]
        if not new:
            return
        archive = self.call(["tar", "-cz", *new], folder).stdout
        with tarfile.open(fileobj=io.BytesIO(archive)) as tar:
            for member in tar:
                path = Path(member.name)
                if member.isfile() and not path.is_absolute() and ".." not in path.parts:
                    (folder / path).parent.mkdir(parents=True, exist_ok=True)
                    (folder / path).write_bytes(tar.extractfile(member).read())
                    self.sent[folder].add(path.parts[0])

    def install(self, folder):
        return self.library

    def run(self, argv, cwd, env=None, user=None, check=True):
        """As harness.run, in the guest's copy of `cwd`."""
        self.send(Path(cwd))
        done = self.call(argv, cwd, env, user)
        self.fetch(Path(cwd))
        done.stdout, done.stderr = os.fsdecode(done.stdout), os.fsdecode(done.stderr)
        assert not check or done.returncode == 0, done
        return done
