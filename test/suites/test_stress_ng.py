"""stress-ng's stressors end the same way preloaded as they do bare."""
import re
from pathlib import Path

import pytest

from confinement import OUT, confined, fingerprint, remembered, this_library
from harness import need

SECONDS = 2
SECOND_LOOKS = 4

# Each with its limits. Left out are those that touch devices, kernel settings, other processes or raw
# sockets, that run random code or system calls, or that are made to use up memory, processes or a disk.
QUICK = {
    "signals": """alarm bad-altstack itimer sigabrt sigchld sigfd sigfpe sigio signal signest sigpending
        sigpipe sigq sigrt sigsegv sigsuspend sigtrap timer timerfd""",
    "processes": "clone daemon exec exit-group fork pidfd pthread session spawn vfork wait zombie",
    "descriptors": "close dup fcntl open poll",
}
OTHERS = {
    "threads and waits": "context futex longjmp membarrier mutex nanosleep sem sleep switch yield",
    "the process": "dynlib get personality prctl ptrace rlimit usersyscall vdso",
    "memory": "fault madvise malloc memfd mincore mmap mprotect mremap msync pkey shm stackmmap vm-segv",
    "files": "access chdir dir dnotify flock fsize getdent inotify lease lockf rename seal sendfile",
    "messages": "epoll eventfd fifo mq msg pipe sem-sysv sock sockfd sockpair splice tee udp",
    "computing": "atomic bsearch cpu fp-error funccall hash matrix memcpy qsort regs str tree vecmath zlib",
}
LIMITS = {
    "clone": "--clone-max 16 --clone-ops 300", "daemon": "--daemon-ops 300", "epoll": "--epoll-sockets 64",
    "exec": "--exec-max 4 --exec-ops 200", "exit-group": "--exit-group-ops 200", "fork": "--fork-ops 500",
    "pthread": "--pthread-max 32", "sleep": "--sleep-max 16", "spawn": "--spawn-ops 200",
    "session": "--session-ops 300", "pidfd": "--pidfd-ops 300", "vfork": "--vfork-ops 1000",
    "zombie": "--zombie-max 32 --zombie-ops 300", "open": "--open-max 1024", "dir": "--dir-dirs 256",
    "chdir": "--chdir-dirs 64", "malloc": "--malloc-max 1024 --malloc-bytes 16K",
    "memfd": "--memfd-bytes 8M --memfd-fds 16", "mmap": "--mmap-bytes 8M", "mremap": "--mremap-bytes 8M",
    "msync": "--msync-bytes 8M", "shm": "--shm-bytes 1M --shm-objs 8",
    "vm-segv": "--vm-segv-ops 200", "bad-altstack": "--bad-altstack-ops 300", "sigchld": "--sigchld-ops 500",
    "sigabrt": "--sigabrt-ops 300", "timer": "--timer-freq 20000", "timerfd": "--timerfd-freq 20000",
}


def stressors():
    return [pytest.param(name, marks=[pytest.mark.quick] * (group is QUICK))
            for group in (QUICK, OTHERS) for name in " ".join(group.values()).split()]


def outcome(name, preloaded):
    """Its status, whether it got any work done, and the kinds of complaint that it made; and the log."""
    run = confined([need("stress-ng"), f"--{name}", "1", *LIMITS.get(name, "").split(), "--verify",
                    "--timeout", str(SECONDS), "--verbose", "--metrics", "--yaml", f"{OUT}/report"],
                   preloaded, SECONDS + 60)
    complaints = re.findall(r"^stress-ng: (fail|error):|(died|terminated on signal|killed by)", run.log, re.M)
    return {"status": run.status, "worked": bool(re.search(r"bogo-ops: [1-9]", run.report)),
            "complaints": sorted({"".join(complaint) for complaint in complaints})}, run.log


def compare(name):
    """A stressor that ends in several ways even bare may end in any of them."""
    bare, (preloaded, log) = [outcome(name, False)[0]], outcome(name, True)
    while preloaded not in bare and len(bare) <= SECOND_LOOKS:
        bare.append(outcome(name, False)[0])
    if preloaded not in bare:
        pytest.fail(f"bare {bare[0]}, preloaded {preloaded}\n{log[-3000:]}", pytrace=False)
    return preloaded


@pytest.mark.parametrize("name", stressors())
def test_a_stressor_ends_as_it_does_bare(name):
    key = fingerprint(Path(need("stress-ng")), Path(__file__), this_library())
    result = remembered(f"stress-{name}", key, lambda: compare(name))
    if not result["worked"]:
        pytest.skip(f"it does no work here even bare: {result}")
