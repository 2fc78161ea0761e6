"""How long the report takes: beside perf's, and on very large profiles."""
import sys
from pathlib import Path

from profilers import PERF, SELFPROF, Profiler
from results import cell, ratios, table
from running import HOSTS, ROOT, TOOL, Command, Figures, TimedOut, launch, output, run, scratch
from session import Session

PERF_LIMIT = 20.0
# Ten times the samples may take this many times the time and the memory.
LINEAR = 11


def report(session: Session) -> None:
    stopped = False

    def measure(profiler: Profiler, _: Path) -> Figures:
        nonlocal stopped
        if profiler is SELFPROF:
            return {"s": launch([Command([TOOL, "report", folder / "run"])], folder)[0]["ns"] / 1e9}
        argv = ["perf", "report", "--stdio", "--inline", "-i", folder / "perf.data"]
        if not stopped:
            try:
                return {"s": launch([Command(argv)], folder, limit=PERF_LIMIT)[0]["ns"] / 1e9}
            except TimedOut:
                stopped = True
        return {"s": PERF_LIMIT}

    shown = session.usable([SELFPROF, PERF])
    with scratch() as folder:
        for profiler in shown:
            run(profiler.command([HOSTS / "inlined", 1000], folder), folder)
        found = session.compare(measure, 3, shown)["s"]
        table("Seconds to report on one second of optimised C++, with inlined frames.",
              ["Command", "Samples", "Seconds"],
              ([f"`{one.name} report`", f"{one.samples(folder):,}",
                f"stopped at {PERF_LIMIT:g}" if stopped and one is PERF else cell(found[one])]
               for one in shown))
    session.targets.check(f"`perf report --inline`{', until stopped' if stopped else ''}, to the report",
                          ratios(found[PERF], found[SELFPROF]), "at least", 10)


def large(session: Session) -> None:
    seconds, megabytes = {}, {}
    for samples in (10**6, 10**7):
        with scratch() as folder:
            output(sys.executable, "-B", ROOT / "test/support/dumps.py", folder, samples)
            found = [launch([Command([TOOL, "report", folder])], folder)[0] for _ in range(session.rounds(3))]
        seconds[samples] = [each["ns"] / 1e9 for each in found]
        megabytes[samples] = [each["peak_kb"] / 1024 for each in found]
    table("`selfprof report` on about 100,000 distinct stacks.", ["Samples", "Seconds", "Peak memory, MB"],
          ([f"{samples:,}", cell(seconds[samples]), cell(megabytes[samples])] for samples in seconds))
    check = session.targets.check
    check("Report on a million samples", seconds[10**6], "under", 2, " s")
    check("Its peak memory", megabytes[10**6], "under", 300, " MB")
    check("Ten million samples, to one million: time", ratios(seconds[10**7], seconds[10**6]),
          "at most", LINEAR)
    check("The same: memory", ratios(megabytes[10**7], megabytes[10**6]), "at most", LINEAR)


def processes(session: Session) -> None:
    seconds, megabytes = {}, {}
    for count in (1000, 10_000):
        with scratch() as folder:
            script = f"for i in $(seq {count}); do /bin/true; done"
            run(Command([TOOL, "record", "--no-report", "--no-page", "-o", "run", "sh", "-c", script]),
                folder)
            megabytes[count] = sum(path.stat().st_blocks for path in folder.glob("run/*")) * 512 / 1e6
            seconds[count] = [launch([Command([TOOL, "report", folder / "run"])], folder)[0]["ns"] / 1e9
                              for _ in range(session.rounds(5))]
    table("A shell that runs `true` over and over.", ["Processes", "MB on disk", "Seconds to report"],
          ([f"{count:,}", f"{megabytes[count]:.1f}", cell(seconds[count])] for count in seconds))
    session.targets.check("10,000 processes on disk", [megabytes[10_000]], "under", 45, " MB")
    session.targets.check("Their report, to that of 1000", ratios(seconds[10_000], seconds[1000]), "at most",
                          LINEAR)


def derived(session: Session) -> None:
    seconds: dict[str, list[float]] = {"wall": [], "elapsed": [], "lock-holder": []}
    with scratch() as folder:
        output(sys.executable, "-B", ROOT / "test/support/scenes.py", folder, 10**6)
        for _ in range(session.rounds(5)):
            for event, times in seconds.items():
                command = Command([TOOL, "report", "--functions", "--event", event, folder])
                times.append(launch([command], folder)[0]["ns"] / 1e9)
    table("`selfprof report --functions` on a million samples of wall time.", ["Event", "Seconds"],
          ([f"`{event}`", cell(times)] for event, times in seconds.items()))
    for event in ("elapsed", "lock-holder"):
        session.targets.check(f"Report by `{event}`, to `wall`", ratios(seconds[event], seconds["wall"]),
                              "at most", 2)
