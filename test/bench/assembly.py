"""Stacks in libraries whose hot code is hand-written, and mostly has no unwind data."""
import importlib
import json
from pathlib import Path

from profilers import SELFPROF, Profiler
from results import cell, skip, table
from running import TOOL, Failed, Figures, launch, output, scratch
from session import Session

# Shared with the tests, and like them not annotated.
workloads = importlib.import_module("workloads")
assembly_workloads = importlib.import_module("assembly_workloads")


def assembly(session: Session) -> None:
    def measure(profiler: Profiler, folder: Path) -> Figures:
        launch([profiler.command(argv, folder)], folder)
        stacks = profiler.stacks(folder)
        samples = sum(count for _, count in stacks)
        if not samples:
            raise Failed(f"{profiler.name} took no samples of {name}")
        summary = json.loads(output(TOOL, "info", "--json", folder / "run"))
        spent = sum(process["handler_ns"] for process in summary["processes"])
        return {"whole": 100 * sum(count for names, count in stacks if names[0][0] != "[") / samples,
                "guessed": 100 * sum(count for names, count in stacks if names[0] == "[guessed]") / samples,
                "us": spent / summary["trust"]["samples"] / 1000}

    rows = []
    for name, workload in assembly_workloads.ALL.items():
        with scratch() as inputs:
            try:
                argv = workload(inputs, 0.7)
            except workloads.Missing as reason:
                skip(name, str(reason))
                continue
            found = session.compare(measure, 3, [SELFPROF])
        rows.append([name, *(cell(found[figure][SELFPROF]) for figure in ("whole", "guessed", "us"))])
        session.targets.check(f"Whole stacks in {name}", found["whole"][SELFPROF], "at least", 95, "%")
    table("Stacks in hand-written assembly.", ["Library", "Whole, %", "Guessed, %", "µs in the handler"],
          rows)
