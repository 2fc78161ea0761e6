"""How far sampled CPU time may be from what a host measured on its own CPU clock.

There are two bounds. Past the outer one a test fails. Between the two it goes on to its end, so that its
other assertions still judge that run, and conftest.py then runs it again: on a busy machine chance alone
takes some runs there, but a bias takes all of them."""
import inspect
import math

from probes import perf_refusal

misses = []  # of the test that is running


class Imprecise(AssertionError):
    pass


class Near:
    """Equals any number within the outer bounds, and lists one beyond the inner as a miss."""

    def __init__(self, inner, outer):
        self.inner, self.outer = inner, outer

    def __eq__(self, got):
        if not self.outer[0] <= got <= self.outer[1]:
            return False
        if not self.inner[0] <= got <= self.inner[1]:
            caller = inspect.stack(0)[1]
            misses.append(f"{caller.filename}:{caller.lineno}: {got:.4g} is not {self}")
        return True

    def __repr__(self):
        return f"from {self.inner[0]:.4g} to {self.inner[1]:.4g}"


def near(ms, ticks=False):
    """A stretch of work gains or loses a sample at each end, and system time comes in whole ticks of 4 ms.
    `ticks` says that all time does."""
    ticks = ticks or perf_refusal()
    inner, outer = 0.04 * ms + (12 if ticks else 6), 0.2 * ms + (30 if ticks else 20)
    return Near((ms - inner, ms + inner), (ms - outer, ms + outer))


def between(least, most=math.inf):
    return Near((least, most), (0.7 * least, 1.3 * most))


def near_share(share, points):
    """Within that many percentage points."""
    return Near(*((share - off / 100, share + off / 100) for off in (points, 4 * points)))
