"""The cost of single things: a sample, a process's start, a thread, a call that the library overrides."""
from collections import defaultdict
from collections.abc import Sequence
from pathlib import Path

from profilers import ALL, BARE, EMPTY, EMPTY_TRAP, GPERFTOOLS, PERF, SELFPROF, TRAP, Profiler
from results import Series, cell, cell_with_ratio, differences, ratios, scaled, table
from running import HOSTS, Command, Figures, figures, launch, need, run, scratch
from session import Session

SPIN_HZ = 5000
# "The same", for a target, allows this much for noise.
SAME = 1.1
OVERRIDES = ["sigprocmask", "close", "sigaction", "fcntl", "dup2", "syscall"]


def heads(first: str, profilers: Sequence[Profiler]) -> list[str]:
    return [first, *(profiler.name for profiler in profilers)]


def row(title: str, found: dict[Profiler, Series], profilers: Sequence[Profiler], base: Profiler = BARE,
        scale: float = 1) -> list[str]:
    shown = {profiler: scaled(found[profiler], scale) for profiler in (base, *profilers)}
    return [title, *(cell_with_ratio(shown[profiler], shown[base]) for profiler in profilers)]


def microseconds_a_sample(session: Session, rounds: int, profilers: Sequence[Profiler], depth: int,
                          threads: int = 1, warm_us: int = 20_000,
                          measured_us: int = 200_000) -> dict[Profiler, Series]:
    def measure(profiler: Profiler, folder: Path) -> Figures:
        argv = [HOSTS / "spin", depth, threads, warm_us, measured_us]
        # gperftools can need most of a millisecond for a deep stack, which at speed starves the host.
        hz = 400 if profiler is GPERFTOOLS and depth > 40 else SPIN_HZ
        found = figures(profiler.command(argv, folder, hz), folder, 10 + threads / 20 + measured_us / 1e5)
        return {"taken": found["taken_share"], "rate": profiler.samples(folder) / found["spun_ns"] * 1000}

    found = session.compare(measure, rounds, profilers)
    return {profiler: ratios(differences(found["taken"][profiler], found["taken"][BARE]),
                             found["rate"][profiler]) for profiler in profilers}


def sample(session: Session) -> None:
    profilers = [*ALL, EMPTY_TRAP, TRAP]
    costs = {depth: microseconds_a_sample(session, 15, profilers, depth) for depth in (5, 40, 200)}
    shown = session.usable(profilers[1:])
    table("Microseconds taken from the host for each sample, and the ratio to the empty handler.",
          heads("Frames", shown), (row(str(depth), cost, shown, EMPTY) for depth, cost in costs.items()))
    check = session.targets.check
    check("A sample, 40 frames, to the empty handler", ratios(costs[40][SELFPROF], costs[40][EMPTY]),
          "at most", 1.1)
    check("With TRAP, to perf", ratios(costs[40][TRAP], costs[40][PERF]), "at most", 0.9)
    check("The empty handler with TRAP, to perf", ratios(costs[40][EMPTY_TRAP], costs[40][PERF]), "at most",
          0.9)
    check("With TRAP, to its empty handler", ratios(costs[40][TRAP], costs[40][EMPTY_TRAP]), "at most", 1.1)
    check("A sample, 200 frames, to the empty handler", ratios(costs[200][SELFPROF], costs[200][EMPTY]),
          "at most", 1.25)


def start_once(session: Session, argv: Sequence[object], folder: Path) -> dict[str, float]:
    """Nanoseconds for each way to start the program. Peers run apart: their wake would slow the others."""
    first = SELFPROF.command(argv, folder)
    inherited = run(SELFPROF.command([need("env")], folder), folder).splitlines()
    joined = dict(line.split("=", 1) for line in inherited if line.startswith(("SELFPROF_", "LD_PRELOAD=")))
    close = {BARE.name: Command(argv), SELFPROF.name: first, "selfprof, as a child": Command(argv, joined)}
    if session.usable([EMPTY]):
        close[EMPTY.name] = Command(argv, {"LD_PRELOAD": str(HOSTS / EMPTY.library)})
    times = {name: found["ns"] for name, found in zip(close, launch(list(close.values()), folder, 40))}
    for peer in session.usable([PERF, GPERFTOOLS]):
        # gperftools leaves its timer running across exec, which now and then kills the new image.
        times[peer.name] = launch([peer.command(argv, folder)], folder, 1 if peer is PERF else 8,
                                  may_fail=True)[0]["ns"]
    return times


def startup(session: Session) -> None:
    programs: dict[str, Sequence[object]] = {"`env true`": [need("env"), "true"],
                                             "1 KB of code": [HOSTS / "code-1"],
                                             "100 MB of code": [HOSTS / "code-100000"]}
    times: dict[str, dict[str, Series]] = {title: defaultdict(list) for title in programs}
    for _ in range(session.rounds(5)):
        for title, argv in programs.items():
            with scratch() as folder:
                for name, ns in start_once(session, argv, folder).items():
                    times[title][name].append(ns / 1e6)
    names = [profiler.name for profiler in session.usable()]
    names.insert(names.index(SELFPROF.name) + 1, "selfprof, as a child")
    table("Milliseconds from spawn to wait, and the ratio to bare.", ["Program", *names],
          ([title, *(cell_with_ratio(found[name], found[BARE.name]) for name in names)]
           for title, found in times.items()))
    true, small, large = times.values()
    session.targets.check("`env true`, to bare", ratios(true[SELFPROF.name], true[BARE.name]), "at most", 1.6)
    session.targets.check("Start with 100 MB of code, to 1 KB",
                          ratios(*(ratios(host[SELFPROF.name], host[BARE.name]) for host in (large, small))),
                          "at most", SAME)


def threads(session: Session) -> None:
    def measure(profiler: Profiler, folder: Path) -> Figures:
        # The second pair of names is measured after the host has pinned itself.
        argv = [HOSTS / "calls", "thread", "fork", "pinned", "thread", "fork"]
        values = run(profiler.command(argv, folder), folder).split()[1::2]
        return dict(zip(titles, map(float, values)))

    titles = ["Thread create and join", "Fork, exec and wait", "Thread, on one CPU", "Fork, on one CPU"]
    shown = session.usable([*ALL, TRAP])
    found = session.compare(measure, 11, shown)
    table("Microseconds, and the ratio to bare.", heads("", shown),
          (row(title, found[title], shown, scale=1e-3) for title in titles))
    for title, limit in zip(titles, (2, 1.5)):
        session.targets.check(f"{title}, to bare", ratios(found[title][SELFPROF], found[title][BARE]),
                              "at most", limit)
    session.targets.check(f"{titles[0]} with TRAP, to bare",
                          ratios(found[titles[0]][TRAP], found[titles[0]][BARE]),
                          "at most", 1.3)


def overrides(session: Session) -> None:
    def measure(profiler: Profiler, folder: Path) -> Figures:
        names = [*OVERRIDES, "label"] if profiler is SELFPROF else OVERRIDES
        return figures(profiler.command([HOSTS / "calls", "pinned", *names], folder), folder)

    shown = session.usable([BARE, EMPTY, SELFPROF])
    found = session.compare(measure, 9, shown)
    table("Nanoseconds a call, and the ratio to bare.", heads("Call", shown),
          [*(row(f"`{name}`", found[name], shown) for name in OVERRIDES),
           ["`selfprof_label_set`", *(cell(found["label"][profiler]) for profiler in shown)]])
    for name in OVERRIDES:
        session.targets.check(f"`{name}`, to bare", ratios(found[name][SELFPROF], found[name][BARE]),
                              "at most", 1.1)
