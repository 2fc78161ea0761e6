"""What must stay flat: system calls, memory, and cost as threads and time are added."""
import re
from collections import Counter
from pathlib import Path

from costs import SAME, SPIN_HZ, heads, microseconds_a_sample, row
from profilers import BARE, EMPTY, GPERFTOOLS, SELFPROF, Profiler
from results import cell, differences, ratios, scaled, table
from running import HOSTS, TOOL, Command, Failed, Figures, Missing, figures, need, output, run, scratch
from session import Session

WARM_AFTER = 20  # signals
POOL = 200
IDLE_THREADS = 1000
FLAT_KB = 64


def calls_in_handlers(trace: str) -> dict[str, list[list[str]]]:
    """The system calls between each signal and its return, by what sent the signal."""
    found: dict[str, list[list[str]]] = {"perf event": [], "timer tick": []}
    for code, inside in re.findall(r"(?ms)^--- SIGIO .*?si_code=(\w+).*?$(.*?)^rt_sigreturn", trace):
        source = "timer tick" if code == "SI_TIMER" else "perf event"
        found[source].append(re.findall(r"(?m)^(\w+)\(", inside))
    return found


def syscalls(session: Session) -> None:
    with scratch() as folder:
        host = SELFPROF.command([HOSTS / "pool", 0, 0, 0, 1000], folder)
        settings = [word for name, value in host.env.items() for word in ("-E", f"{name}={value}")]
        try:
            output(need("strace"), "-o", folder / "trace", "true")
        except Failed as error:
            raise Missing(f"strace does not work here: {error}") from None
        run(Command(["strace", "-o", folder / "trace", *settings, *host.argv]), folder)
        signals = calls_in_handlers((folder / "trace").read_text(errors="replace"))
    warm = {source: each[WARM_AFTER:] for source, each in signals.items()}
    counts = {source: Counter(name for calls in each for name in calls) for source, each in warm.items()}
    table("System calls in selfprof's handler, once warm.", ["Signal", "Signals", "With any call", "Calls"],
          ([source, str(len(each)), str(sum(map(bool, each))),
            ", ".join(f"`{name}` {count}" for name, count in counts[source].most_common()) or "none"]
           for source, each in warm.items()))
    session.targets.check("System calls in 1000 warm samples of user time",
                          ratios([1000.0 * sum(counts["perf event"].values())], [len(warm["perf event"])]),
                          "at most", 0, "")


def memory(session: Session) -> None:
    def with_threads(profiler: Profiler, folder: Path) -> Figures:
        found = figures(profiler.command([HOSTS / "pool", POOL, 2, 0, 0], folder), folder)
        return {"alone": found["alone_kb"], "thread": (found["pool_kb"] - found["alone_kb"]) / POOL}

    def over_time(profiler: Profiler, folder: Path) -> Figures:
        found = figures(profiler.command([HOSTS / "pool", 0, 0, 0, 6000], folder, 4 * SPIN_HZ), folder)
        return {"growth": found["second_half_kb"] - found["first_half_kb"],
                "samples": profiler.samples(folder)}

    shown = session.usable([EMPTY, SELFPROF, GPERFTOOLS])
    found = session.compare(with_threads, 3, [BARE, *shown])
    added = {name: {one: differences(found[name][one], found[name][BARE]) for one in shown}
             for name in ("alone", "thread")}
    table("Kilobytes of resident memory added.", heads("", shown),
          ([title, *(cell(added[name][one]) for one in shown)]
           for title, name in (("With one thread", "alone"), ("For each further thread", "thread"))))
    long = session.compare(over_time, 1, [SELFPROF])
    table("A long run under selfprof.", ["Samples", "Kilobytes added from the first half to the second"],
          [[cell(long["samples"][SELFPROF]), cell(long["growth"][SELFPROF])]])
    check = session.targets.check
    check("Resident memory added", added["alone"][SELFPROF], "under", 2048, " KB")
    check("The same, for each thread", added["thread"][SELFPROF], "at most", 32, " KB")
    check("The same, in the second half of a long run", long["growth"][SELFPROF], "at most", FLAT_KB, " KB")


def growth(session: Session) -> None:
    # Threads, and each one's microseconds of warming up and of measurement.
    cases = {"1 thread": (1, 20_000, 200_000), "100 threads": (100, 1000, 2000),
             "2000 threads": (2000, 400, 600), "1 thread, ten times as long": (1, 20_000, 2_000_000)}
    costs = {title: microseconds_a_sample(session, 3, [BARE, EMPTY, SELFPROF], 40, *case)
             for title, case in cases.items()}
    shown = session.usable([EMPTY, SELFPROF])
    table("Microseconds taken for each sample at 40 frames, and the ratio to the empty handler.",
          heads("", shown), (row(title, cost, shown, EMPTY) for title, cost in costs.items()))
    relative = {title: ratios(cost[SELFPROF], cost[EMPTY]) for title, cost in costs.items()}
    for title in list(cases)[1:]:
        session.targets.check(f"A sample, {title}, to 1 thread",
                              ratios(relative[title], relative["1 thread"]), "at most", SAME)


def wall(session: Session) -> None:
    def measure(profiler: Profiler, folder: Path) -> Figures:
        command = profiler.command([HOSTS / "pool", IDLE_THREADS, 0, 2000, 0], folder)
        found = figures(Command(command.argv, {**command.env, "SELFPROF_EVENTS": "wall"}), folder)
        if profiler is SELFPROF:
            # A watcher that saw nothing would be cheap too.
            text = output(TOOL, "export", "--format", "folded", "--by", "thread", "--focus", "work_then_wait",
                          folder / "run")
            found["seen"] = len({line.split(";")[0] for line in text.splitlines() if "[blocked" in line})
        return found

    found = session.compare(measure, 3, [BARE, SELFPROF])
    percent = {one: scaled(found["idle_share"][one], 100) for one in (BARE, SELFPROF)}
    table(f"{IDLE_THREADS} idle threads, with `SELFPROF_EVENTS=wall`.", ["", "bare", "selfprof"],
          [["Percentage of one core", *map(cell, percent.values())],
           ["Threads seen waiting under their stack", *(cell(found["seen"][one]) for one in percent)]])
    session.targets.check(f"Wall mode, {IDLE_THREADS} idle threads", percent[SELFPROF], "under", 3,
                          "% of a core")
