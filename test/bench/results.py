"""Medians, spread, ratios and verdicts, printed as Markdown."""
import math
import operator
import statistics
from collections.abc import Iterable, Sequence

# One figure from each round. NaN stands for a round that gave none.
Series = list[float]
NONE = "–"
BOUNDS = {"at most": operator.le, "under": operator.lt, "at least": operator.ge}


def median(series: Series) -> float:
    known = [value for value in series if not math.isnan(value)]
    return statistics.median(known) if known else math.nan


def ratios(above: Series, below: Series) -> Series:
    """Round by round, so that a slow spell of the machine falls on both sides."""
    return [a / b if b > 0 else math.nan for a, b in zip(above, below)]


def differences(first: Series, second: Series) -> Series:
    return [a - b for a, b in zip(first, second)]


def scaled(series: Series, factor: float) -> Series:
    return [value * factor for value in series]


def decimals(value: float) -> int:
    return 0 if abs(value) >= 100 else 1 if abs(value) >= 10 else 2


def number(value: float) -> str:
    return NONE if math.isnan(value) else f"{value:,.{decimals(value)}f}"


def cell(series: Series) -> str:
    """The median, and the median distance from it."""
    middle = median(series)
    if len(series) < 2 or math.isnan(middle):
        return number(middle)
    return f"{number(middle)} ± {median([abs(value - middle) for value in series]):,.{decimals(middle)}f}"


def cell_with_ratio(series: Series, base: Series) -> str:
    ratio = median(ratios(series, base))
    return cell(series) if series is base or math.isnan(ratio) else f"{cell(series)} ({number(ratio)}×)"


def table(title: str, heads: Sequence[str], rows: Iterable[Sequence[str]]) -> None:
    lines = [heads, ["---"] * len(heads), *rows]
    print(f"\n{title}\n\n" + "\n".join(f"| {' | '.join(line)} |" for line in lines), flush=True)


def skip(what: str, reason: str) -> None:
    print(f"\nSkipped {what}: {reason}.", flush=True)


class Targets:
    def __init__(self) -> None:
        self.rows: list[list[str]] = []

    def check(self, what: str, series: Series, bound: str, limit: float, unit: str = "×") -> None:
        value = median(series)
        if math.isnan(value):
            self.rows.append([what, NONE, f"{bound} {limit:g}{unit}", "not measured"])
        else:
            verdict = "met" if BOUNDS[bound](value, limit) else "**missed**"
            self.rows.append([what, cell(series) + unit, f"{bound} {limit:g}{unit}", verdict])

    def show(self) -> None:
        if self.rows:
            table("### Targets", ["", "Measured", "Target", ""], self.rows)
