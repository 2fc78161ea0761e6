"""Cost and accuracy on real programs, whose code is large and cold."""
import csv
import importlib
import json
import socket
from collections.abc import Sequence
from pathlib import Path

from costs import heads, row
from profilers import BARE, GPERFTOOLS, LIBUNWIND, PERF, SELFPROF, Profiler, Stacks
from results import cell, differences, ratios, table
from running import HOSTS, TOOL, Failed, Figures, Missing, figures, launch, output, scratch
from session import Results, Session

# Shared with the tests, and like them not annotated.
workloads = importlib.import_module("workloads")
PROGRAMS = ["sqlite3", "python", "cc1plus"]
RECORDERS = [SELFPROF, PERF, GPERFTOOLS]
REQUESTS = 40_000


def workload(name: str, folder: Path, scale: float) -> Sequence[object]:
    try:
        return list(getattr(workloads, name)(folder, scale))
    except workloads.Missing as reason:
        raise Missing(reason) from None


def count_with(stacks: Stacks, prefix: str) -> int:
    return sum(count for names, count in stacks if any(name.startswith(prefix) for name in names))


def handler(session: Session) -> None:
    def measure(profiler: Profiler, folder: Path) -> Figures:
        launch([profiler.command(argv, folder)], folder)
        if profiler is LIBUNWIND:
            return {"us": LIBUNWIND.handler_ns(folder) / LIBUNWIND.samples(folder) / 1000}
        summary = json.loads(output(TOOL, "info", "--json", folder / "run"))
        spent = sum(process["handler_ns"] for process in summary["processes"])
        return {"us": spent / summary["trust"]["samples"] / 1000}

    shown, rows = session.usable([LIBUNWIND, SELFPROF]), []
    for name in PROGRAMS:
        with scratch() as inputs:
            argv = workload(name, inputs, 0.7)
            found = session.compare(measure, 5, shown)["us"]
        rows.append(row(name, found, shown, LIBUNWIND))
        session.targets.check(f"Time in the handler on {name}, to `unw_backtrace`",
                              ratios(found[SELFPROF], found[LIBUNWIND]), "at most", 0.25)
    table("Microseconds in the handler for each sample, and the ratio to libunwind.", heads("Program", shown),
          rows)


def run_program(session: Session, name: str) -> Results:
    def measure(profiler: Profiler, folder: Path) -> Figures:
        found = launch([profiler.command(argv, folder)], folder)[0]
        if profiler in RECORDERS:
            stacks = profiler.stacks(folder)
            samples = sum(count for _, count in stacks)
            if not samples:
                raise Failed(f"{profiler.name} took no samples of {name}")
            found |= {"whole": 100 * count_with(stacks, "__libc_start_") / samples,
                      "bytes": profiler.size(folder) / samples}
        return found

    with scratch() as inputs:
        argv = workload(name, inputs, 0.7)
        return session.compare(measure, 5)


def programs(session: Session) -> None:
    found = {name: run_program(session, name) for name in PROGRAMS}
    shown, recorders = session.usable(), session.usable(RECORDERS)
    table("Milliseconds for the whole command at 1000 Hz, the profiler's start and finish included.",
          heads("Program", shown), (row(name, each["ns"], shown, scale=1e-6) for name, each in found.items()))
    for title, figure in (("Percentage of stacks that reach the root.", "whole"),
                          ("Bytes of output for each sample.", "bytes")):
        table(title, heads("Program", recorders),
              ([name, *(cell(each[figure][one]) for one in recorders)] for name, each in found.items()))
    inside = [profiler for profiler in shown if profiler not in (BARE, PERF)]
    table("Kilobytes added to the peak of resident memory.", heads("Program", inside),
          ([name, *(cell(differences(each["peak_kb"][one], each["peak_kb"][BARE])) for one in inside)]
           for name, each in found.items()))
    session.targets.check("Dump size on sqlite3, for each sample", found["sqlite3"]["bytes"][SELFPROF],
                          "under", 64, " bytes")


def accuracy(session: Session) -> None:
    def measure(profiler: Profiler, folder: Path) -> Figures:
        true_ms = figures(profiler.command([HOSTS / "split", 100], folder), folder)
        stacks = profiler.stacks(folder)
        counts = {part: count_with(stacks, part) for part in true_ms}
        samples, total_ms = sum(counts.values()), sum(true_ms.values())
        if not samples:
            raise Failed(f"{profiler.name} has no samples in the functions of the split")
        error = max(abs(counts[part] / samples - true_ms[part] / total_ms) for part in true_ms)
        return {"Samples a second of CPU time": 1000 * samples / total_ms,
                "Largest error in a function's share, percentage points": 100 * error}

    found, shown = session.compare(measure, 3, RECORDERS), session.usable(RECORDERS)
    table("One second split among three functions, with 1000 Hz asked for.", heads("", shown),
          ([title, *(cell(found[title][one]) for one in shown)] for title in sorted(found, reverse=True)))


def serve_requests(profiler: Profiler, folder: Path) -> Figures:
    launcher = profiler.command([], folder)
    with workloads.Redis(folder, launcher.env, launcher.argv) as server:
        with socket.create_server(("127.0.0.1", 0)) as probe:
            port = probe.getsockname()[1]
        # The load goes to the port only once this server is known to hold it.
        if server.ask("config", "set", "bind", "127.0.0.1", "port", str(port)) != "OK":
            raise Failed(f"redis-server could not listen on port {port}")
        text = output(server.benchmark, "-h", "127.0.0.1", "-p", port, "--csv", "-c", 8, "-r", 10_000,
                      "-n", REQUESTS, "-t", "set,get")
        server.ask("shutdown", "nosave")
        if server.wait(timeout=60).status:
            raise Failed(f"redis-server did not end cleanly under {profiler.name}")
    if profiler is not BARE and not profiler.samples(folder):
        raise Failed(f"{profiler.name} took no samples of redis-server")
    return {f"{test['test']}, {title}": float(test[column]) * scale
            for test in csv.DictReader(text.splitlines())
            for title, column, scale in (("requests a second", "rps", 1),
                                         ("99th percentile, µs", "p99_latency_ms", 1000))}


def redis(session: Session) -> None:
    try:
        found, shown = session.compare(serve_requests, 9), session.usable()
    except workloads.Missing as reason:
        raise Missing(reason) from None
    table("Eight clients on loopback, and the ratio to bare.", heads("", shown),
          (row(title, found[title], shown) for title in sorted(found, reverse=True)))
