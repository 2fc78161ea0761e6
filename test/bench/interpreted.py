"""What Python frames cost, beside py-spy."""
import json
from collections.abc import Sequence
from pathlib import Path

from costs import heads, row
from profilers import BARE, DEFAULT_HZ, Profiler, Selfprof
from programs import count_with, workload
from results import ratios, table
from running import TOOL, Command, Failed, Figures, Missing, launch, need, output, scratch
from session import Session

DEEP = """if True:
    exec("".join(f"def level_{i}(): return level_{i + 1}()\\n" for i in range(40)))
    def level_40(): return sum(i * i for i in range(10_000))
    for _ in range(2000): level_0()"""


class NativeOnly(Selfprof):
    name = "selfprof, native frames alone"


class WithPython(Selfprof):
    python = "on"


class PySpy(Profiler):
    def __init__(self, *flags: str) -> None:
        self.name, self.flags = " ".join(["py-spy", *flags]), flags

    def command(self, argv: Sequence[object], folder: Path, hz: int = DEFAULT_HZ) -> Command:
        return Command([need("py-spy"), "record", *self.flags, "--rate", hz, "--format", "raw", "--output",
                        folder / "spy.txt", "--", *argv])

    def why_not(self) -> str:
        try:
            need("py-spy")
        except Missing as reason:
            return str(reason)
        return ""


def python(session: Session) -> None:
    def measure(profiler: Profiler, folder: Path) -> Figures:
        found = launch([profiler.command(argv, folder)], folder)[0]
        if profiler is whole and not count_with(profiler.stacks(folder), "<module> (<string>)"):
            raise Failed("selfprof recorded no Python frames")
        if isinstance(profiler, Selfprof):
            summary = json.loads(output(TOOL, "info", "--json", folder / "run"))
            found["us"] = summary["processes"][0]["handler_ns"] / summary["trust"]["samples"] / 1000
        return found

    native, whole = NativeOnly(), WithPython()
    shown = session.usable([BARE, native, whole, PySpy(), PySpy("--native")])
    times, handlers = [], []
    with scratch() as inputs:
        usual = workload("python", inputs, 1)
    scripts = {"JSON, recursion and sorting": usual, "40 frames deep": [usual[0], "-I", "-c", DEEP]}
    for title, argv in scripts.items():
        found = session.compare(measure, 9, shown)
        times.append(row(title, found["ns"], shown, scale=1e-6))
        handlers.append(row(title, found["us"], [native, whole], native))
        session.targets.check(f"Python at 1000 Hz, to bare: {title}",
                              ratios(found["ns"][whole], found["ns"][BARE]), "at most", 1.05)
    table("Milliseconds for the whole command at 1000 Hz.", heads("Script", shown), times)
    table("Microseconds in the handler for each sample.", heads("Script", [native, whole]), handlers)
