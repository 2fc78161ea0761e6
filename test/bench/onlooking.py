"""What recording from outside costs, beside perf, which works in the same way."""
import resource
from collections.abc import Sequence
from pathlib import Path

from costs import heads, row
from profilers import BARE, DEFAULT_HZ, PERF, Profiler, Selfprof
from results import ratios, table
from running import HOSTS, TOOL, Command, Figures, launch
from session import Session

ROUNDS_OF_WORK = 4000


class Outside(Selfprof):
    name = "selfprof, from outside"

    def command(self, argv: Sequence[object], folder: Path, hz: int = DEFAULT_HZ) -> Command:
        return Command([TOOL, "record", "--outside", "--no-report", "--no-page", "-F", hz, "-o",
                        folder / "run/all", "--", *argv])


def children_cpu_seconds() -> float:
    return sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2])


def outside(session: Session) -> None:
    def measure(profiler: Profiler, folder: Path) -> Figures:
        before = children_cpu_seconds()
        found = launch([profiler.command([HOSTS / "strings", 1, ROUNDS_OF_WORK], folder)], folder)[0]
        return {"CPU ms": (children_cpu_seconds() - before) * 1000, "Elapsed ms": found["ns"] / 1e6,
                "Output, KB": profiler.size(folder) / 1000}

    def memory(_: Profiler, folder: Path) -> Figures:
        runs = [ours.command([HOSTS / "strings", 1, ROUNDS_OF_WORK * times], folder) for times in (1, 10)]
        short, long = launch(runs, folder)
        return {"growth": long["peak_kb"] / short["peak_kb"]}

    ours = Outside()
    shown = session.usable([BARE, ours, PERF])
    found = session.compare(measure, 9, shown)
    table("Recorder and target together.", heads("", shown),
          (row(name, found[name], shown, ours if name.startswith("Output") else BARE)
           for name in sorted(found)))
    check = session.targets.check
    check("CPU time from outside, to perf's", ratios(found["CPU ms"][ours], found["CPU ms"][PERF]),
          "at most", 1)
    check("perf's output, to selfprof's", ratios(found["Output, KB"][PERF], found["Output, KB"][ours]),
          "at least", 50)
    check("The recorder's memory in a run ten times as long",
          session.compare(memory, 1, [ours])["growth"][ours],
          "at most", 1.1)
