"""What sampling the heap costs, beside heaptrack."""
import json
from collections.abc import Sequence
from pathlib import Path

from costs import heads, row
from profilers import BARE, DEFAULT_HZ, SELFPROF, Profiler, Selfprof
from results import ratios, table
from running import HOSTS, LIBRARY, TOOL, Command, Failed, Figures, Missing, launch, need, output
from session import Session

ALLOCATIONS_A_ROUND = 4000


class WithHeap(Selfprof):
    def __init__(self, period: str) -> None:
        self.name, self.period = f"selfprof, period {period}", period

    def command(self, argv: Sequence[object], folder: Path, hz: int = DEFAULT_HZ) -> Command:
        """Like heaptrack, it leaves the names for later."""
        return Command(argv,
                       {"LD_PRELOAD": str(LIBRARY.with_name("libselfprof-heap.so")), "SELFPROF_RUN": "record",
                        "SELFPROF_OUTPUT": f"{folder}/run/%p", "SELFPROF_HEAP_PERIOD": self.period})


class Heaptrack(Profiler):
    name = "heaptrack"

    def command(self, argv: Sequence[object], folder: Path, hz: int = DEFAULT_HZ) -> Command:
        return Command([need("heaptrack"), "--output", folder / "heaptrack", *argv])

    def why_not(self) -> str:
        try:
            need("heaptrack")
        except Missing as reason:
            return str(reason)
        return ""


def heap(session: Session) -> None:
    def measure(profiler: Profiler, folder: Path) -> Figures:
        found = launch([profiler.command([HOSTS / "strings", threads, rounds], folder)], folder)[0]
        if profiler is every:
            blocks = json.loads(output(TOOL, "info", "--json", folder / "run"))["heap"]["allocated"]["blocks"]
            if blocks < threads * rounds * ALLOCATIONS_A_ROUND:
                raise Failed("selfprof missed allocations")
        return found

    sampled, every, heaptrack = WithHeap("512K"), WithHeap("1"), Heaptrack()
    for shown, rounds, turns in ([BARE, SELFPROF, sampled], 1000, 21), ([BARE, every, heaptrack], 500, 3):
        shown, rows = session.usable(shown), []
        for threads in 1, 2:
            found = session.compare(measure, turns, shown)["ns"]
            rows.append(row(str(threads), found, shown, scale=1e-6))
            if sampled in shown:
                session.targets.check(f"The heap, to bare: {threads} thread(s)",
                                      ratios(found[sampled], found[BARE]),
                                      "at most", 1.10)
            else:
                session.targets.check(f"Every allocation, to heaptrack: {threads} thread(s)",
                                      ratios(found[every], found[heaptrack]), "at most", 1)
        table(f"Milliseconds for {rounds * ALLOCATIONS_A_ROUND:,} allocations on each thread.",
              heads("Threads", shown), rows)
