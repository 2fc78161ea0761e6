"""Measures selfprof beside its peers, and prints Markdown. docs/performance.md has the method."""
import argparse
import os
import platform
import re
import resource
import sys
import tempfile
import time
from collections.abc import Callable
from pathlib import Path

import allocating
import assembly
import costs
import growth
import interpreted
import onlooking
import programs
import reading
from results import skip
from running import Failed, Missing, output
from session import Session

SECTIONS: dict[str, tuple[str, Callable[[Session], None]]] = {
    "sample": ("A sample", costs.sample),
    "startup": ("Start and exit", costs.startup),
    "threads": ("Threads and children", costs.threads),
    "overrides": ("Overridden calls", costs.overrides),
    "handler": ("Time in the handler", programs.handler),
    "syscalls": ("System calls", growth.syscalls),
    "programs": ("Whole programs", programs.programs),
    "python": ("Python", interpreted.python),
    "heap": ("The heap", allocating.heap),
    "outside": ("From outside", onlooking.outside),
    "assembly": ("Hand-written assembly", assembly.assembly),
    "accuracy": ("Accuracy", programs.accuracy),
    "redis": ("redis-server under load", programs.redis),
    "memory": ("Memory", growth.memory),
    "growth": ("More threads, more time", growth.growth),
    "wall": ("Idle threads in wall mode", growth.wall),
    "report": ("The report", reading.report),
    "large": ("Large profiles", reading.large),
    "processes": ("Many short processes", reading.processes),
    "derived": ("Derived events", reading.derived),
}
PEERS = ["perf", "gperftools"]


def machine() -> str:
    model = re.search(r"model name\s*: (.*)", Path("/proc/cpuinfo").read_text())
    memory = os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE") / 2**30
    files = output("findmnt", "--noheadings", "-o", "FSTYPE", "--target", tempfile.gettempdir()).split()[-1]
    return (f"{model[1] if model else platform.machine()}, {len(os.sched_getaffinity(0))} CPUs, "
            f"{memory:.0f} GiB; Linux {platform.release()}, {' '.join(platform.libc_ver())}; "
            f"dumps on {files}; {'an ordinary user' if os.geteuid() else 'root'}; "
            f"load {os.getloadavg()[0]:.1f} at the start.")


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("sections", nargs="*", metavar="SECTION", help=f"any of: {' '.join(SECTIONS)}")
    parser.add_argument("--rounds", type=int, help="in place of each section's own number")
    parser.add_argument("--without", action="append", default=[], choices=PEERS, help="leave out a peer")
    arguments = parser.parse_args()
    for name in arguments.sections:
        if name not in SECTIONS:
            parser.error(f"there is no section {name}; try: {' '.join(SECTIONS)}")
    if arguments.rounds is not None and arguments.rounds < 1:
        parser.error("--rounds must be at least 1")
    return arguments


def main() -> int:
    """A missed target is a figure like any other; only a section that could not be run is a failure."""
    arguments, status = parse_arguments(), 0
    # The empty handler holds a descriptor for each thread.
    most_files = resource.getrlimit(resource.RLIMIT_NOFILE)[1]
    resource.setrlimit(resource.RLIMIT_NOFILE, (min(most_files, 8192), most_files))
    session = Session(arguments.rounds, arguments.without)
    print(f"{machine()}\nFigures are the median of the rounds ± the median distance from it.")
    for name in arguments.sections or SECTIONS:
        title, section = SECTIONS[name]
        began = time.monotonic()
        print(f"\n### {title}", flush=True)
        try:
            section(session)
        except Missing as reason:
            skip(name, str(reason))
        except Failed as error:
            print(f"\n**Failed**: {error}", flush=True)
            status = 1
        print(f"[{name}: {time.monotonic() - began:.0f} s]", file=sys.stderr)
    session.targets.show()
    return status


if __name__ == "__main__":
    sys.exit(main())
