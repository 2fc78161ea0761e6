"""The profilers that are compared: how to run a program under each, and how to read what it left."""
import array
import bisect
import functools
import re
import textwrap
from collections.abc import Sequence
from pathlib import Path

from running import HOSTS, LIBRARY, TOOL, Command, Failed, Missing, need, output, run, scratch

DEFAULT_HZ = 1000
# The names in a stack, in any order, and its number of samples.
Stacks = list[tuple[Sequence[str], int]]


class Profiler:
    """No profiler at all, and the base of the others. Each run has a folder to itself."""
    name = "bare"

    def command(self, argv: Sequence[object], folder: Path, hz: int = DEFAULT_HZ) -> Command:
        return Command(argv)

    def stacks(self, folder: Path) -> Stacks:
        return []

    def samples(self, folder: Path) -> int:
        return sum(count for _, count in self.stacks(folder))

    def size(self, folder: Path) -> int:
        return 0

    def why_not(self) -> str:
        """The reason that it cannot run here, if there is one."""
        try:
            with scratch() as folder:
                run(self.command([HOSTS / "spin", 1, 1, 0, 50_000], folder), folder)
                return "" if self.samples(folder) else "it took no samples"
        except (Failed, Missing, OSError) as error:
            return textwrap.shorten(str(error), 500)


class Empty(Profiler):
    name = "empty handler"
    library = "empty.so"

    def command(self, argv: Sequence[object], folder: Path, hz: int = DEFAULT_HZ) -> Command:
        return Command(argv, {"LD_PRELOAD": str(HOSTS / self.library), "BENCH_HZ": str(hz),
                              "BENCH_TALLY": str(folder / "tally")})

    def tally(self, folder: Path, column: int) -> int:
        return sum(map(int, (folder / "tally").read_text().split()[column::2]))

    def samples(self, folder: Path) -> int:
        return self.tally(folder, 0)


class EmptyTrap(Empty):
    name = "empty, TRAP"

    def command(self, argv: Sequence[object], folder: Path, hz: int = DEFAULT_HZ) -> Command:
        return Command(argv, super().command(argv, folder, hz).env | {"BENCH_TRAP": "1"})


class Libunwind(Empty):
    name = "unw_backtrace"
    library = "backtrace.so"

    def handler_ns(self, folder: Path) -> int:
        return self.tally(folder, 1)


class Selfprof(Profiler):
    """With native frames alone, as its peers here have."""
    name = "selfprof"
    python = "off"

    def command(self, argv: Sequence[object], folder: Path, hz: int = DEFAULT_HZ) -> Command:
        rate = {} if hz == DEFAULT_HZ else {"SELFPROF_FREQ": str(hz)}
        frames = {"SELFPROF_PYTHON": self.python} if argv and "python" in str(argv[0]) else {}
        return Command(argv, {"LD_PRELOAD": str(LIBRARY), "SELFPROF_OUTPUT": f"{folder}/run/%p", **rate,
                              **frames})

    def stacks(self, folder: Path) -> Stacks:
        """Of user time only, which is all that the empty handler and perf are asked to sample."""
        text = output(TOOL, "export", "--format", "folded", "--value", "samples", "--no-inline",
                      folder / "run")
        lines = (line.rpartition(" ") for line in text.splitlines())
        return [(stack.split(";"), int(count)) for stack, _, count in lines if not stack.endswith("[kernel]")]

    def size(self, folder: Path) -> int:
        return sum(dump.stat().st_size for dump in folder.glob("run/*/*.sprof"))


class SelfprofTrap(Selfprof):
    name = "selfprof, TRAP"

    def command(self, argv: Sequence[object], folder: Path, hz: int = DEFAULT_HZ) -> Command:
        return Command(argv, super().command(argv, folder, hz).env | {"SELFPROF_SIGNAL": "TRAP"})


class Perf(Profiler):
    name = "perf"

    def command(self, argv: Sequence[object], folder: Path, hz: int = DEFAULT_HZ) -> Command:
        # Watching for BPF programs would add a second to every run, and the cache lives in the user's home.
        return Command([need("perf"), "record", "--quiet", "--no-bpf-event", "--no-buildid-cache", "-e",
                        "task-clock:u", "-F", hz, "--call-graph", "dwarf", "-o", folder / "perf.data", "--",
                        *argv])

    def samples(self, folder: Path) -> int:
        found = re.search(r"SAMPLE events: +(\d+)",
                          output("perf", "report", "--stats", "-i", folder / "perf.data"))
        return int(found[1]) if found else 0

    def stacks(self, folder: Path) -> Stacks:
        text = output("perf", "script", "--no-inline", "--max-stack", 2048, "-F", "tid,ip,sym", "-i",
                      folder / "perf.data")
        return [(re.findall(r"(?m)^\t *[0-9a-f]+ (.*)", sample), 1)
                for sample in text.split("\n\n") if sample.strip()]

    def size(self, folder: Path) -> int:
        return (folder / "perf.data").stat().st_size


@functools.cache
def symbols_of(path: str) -> list[tuple[int, int, str]]:
    stripped = [] if Path(path).parent == HOSTS else ["--dynamic"]
    text = output("nm", "--defined-only", "--print-size", *stripped, path)
    return sorted((int(at, 16), int(size, 16), name)
                  for at, size, name in re.findall(r"(?m)^(\w+) (\w+) [Tt] (\S+)", text))


class Gperftools(Profiler):
    name = "gperftools"

    def command(self, argv: Sequence[object], folder: Path, hz: int = DEFAULT_HZ) -> Command:
        # Its CPU timer is held to the kernel's tick. Its real-time timer reaches 4 kHz.
        timer = {"CPUPROFILE_REALTIME": "1"} if hz != DEFAULT_HZ else {}
        return Command(argv, {"LD_PRELOAD": "libprofiler.so.0", "CPUPROFILE": str(folder / "gperf"),
                              "CPUPROFILE_FREQUENCY": str(min(hz, 4000)), **timer})

    def stacks(self, folder: Path) -> Stacks:
        return [stack for path in folder.glob("gperf*") for stack in self.read(path.read_bytes())]

    def size(self, folder: Path) -> int:
        return sum(path.stat().st_size for path in folder.glob("gperf*"))

    @staticmethod
    def read(data: bytes) -> Stacks:
        """Five words of header; records of count, depth and addresses, up to a count of 0; the memory map.
        Only libc and the benchmark's hosts get names, since no figure needs others."""
        words, at, records = array.array("Q", data[:len(data) // 8 * 8]), 5, []
        while at < len(words) and words[at]:
            records.append((words[at + 2:at + 2 + words[at + 1]], words[at]))
            at += 2 + words[at + 1]
        text = data[(at + 3) * 8:].decode(errors="replace")
        code = re.findall(r"(?m)^(\w+)-(\w+) r-xp (\w+) \S+ \d+ +(/.*)", text)
        maps = [(int(low, 16), int(high, 16), int(offset, 16), path) for low, high, offset, path in code
                if Path(path).name.startswith("libc.so") or Path(path).parent == HOSTS]

        @functools.cache
        def name_of(address: int) -> str:
            for low, high, offset, path in maps:
                if low <= address < high:
                    symbols, place = symbols_of(path), address - low + offset
                    start, size, name = symbols[bisect.bisect(symbols, (place + 1,)) - 1]
                    return name if start <= place < start + size else ""
            return ""

        return [([name_of(address) for address in stack], count) for stack, count in records]


BARE, EMPTY, SELFPROF, PERF, GPERFTOOLS = Profiler(), Empty(), Selfprof(), Perf(), Gperftools()
LIBUNWIND, EMPTY_TRAP, TRAP = Libunwind(), EmptyTrap(), SelfprofTrap()
ALL = [BARE, EMPTY, SELFPROF, PERF, GPERFTOOLS]
