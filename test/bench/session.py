"""What every section is given: the profilers that work here, the rounds to run, and the list of targets."""
import textwrap
from collections import defaultdict
from collections.abc import Callable, Sequence
from pathlib import Path

from profilers import ALL, BARE, SELFPROF, Profiler, Selfprof
from results import Series, Targets, skip
from running import Failed, Figures, scratch

# results[figure][profiler] is a series, which is empty where that profiler did not run.
Results = dict[str, dict[Profiler, Series]]


class Session:
    def __init__(self, rounds: int | None, without: Sequence[str]) -> None:
        self.asked_rounds = rounds
        self.targets = Targets()
        self.without = without
        self.works = {BARE: True, SELFPROF: True}

    def rounds(self, usual: int) -> int:
        return self.asked_rounds or usual

    def usable(self, profilers: Sequence[Profiler] = ALL) -> list[Profiler]:
        for profiler in profilers:
            if profiler not in self.works:
                reason = "left out by request" if profiler.name in self.without else profiler.why_not()
                self.works[profiler] = not reason
                if reason:
                    skip(profiler.name, reason)
        return [profiler for profiler in profilers if self.works[profiler]]

    def compare(self, measure: Callable[[Profiler, Path], Figures], rounds: int,
                profilers: Sequence[Profiler] = ALL) -> Results:
        """Measures each profiler in turn within each round; a different one goes first each time."""
        order = self.usable(profilers)
        found: dict[Profiler, list[Figures]] = defaultdict(list)
        for turn in range(self.rounds(rounds)):
            for profiler in order[turn % len(order):] + order[:turn % len(order)]:
                with scratch() as folder:
                    try:
                        found[profiler].append(measure(profiler, folder))
                    except Failed as error:
                        if profiler is BARE or isinstance(profiler, Selfprof):
                            raise
                        found[profiler].append({})
                        skip(f"a round of {profiler.name}", textwrap.shorten(str(error), 500))
        results: Results = defaultdict(lambda: defaultdict(list))
        for profiler, each_round in found.items():
            for name in {name for one in each_round for name in one}:
                results[name][profiler] = [one.get(name, float("nan")) for one in each_round]
        return results
