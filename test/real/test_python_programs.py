"""Python programs of four kinds: their stacks are whole, and a slow line is on the first screen."""
import re
from pathlib import Path

import pytest

from accounting import check_cpu_time, run_as_bare, whole_share
from harness import HEAP_LIBRARY, LIBRARY, run, selfprof, total
from pythons import SYSTEM, python

PROGRAMS = Path(__file__).parent / "programs"
# With the heap library, a screen on the heap comes first.
FIRST_SCREEN = 48 if LIBRARY == HEAP_LIBRARY else 24


@pytest.mark.parametrize("script, package", [
    ("numpy_job.py", "numpy"), ("web_app.py", "flask"), ("async_echo.py", "asyncio"),
    ("pool_job.py", "multiprocessing")])
def test_a_planted_slow_line_is_on_the_first_screen(tmp_path, script, package):
    if run([python(SYSTEM), "-c", f"import {package}"], check=False).returncode:
        pytest.skip(f"{package} is not installed")
    outcome = run_as_bare([python(SYSTEM), "-B", PROGRAMS / script], tmp_path, {"OPENBLAS_NUM_THREADS": "1"})
    # The web application's clients use CPU time, and are not profiled.
    stacks = check_cpu_time(tmp_path, outcome, least=0.5 if package == "flask" else 0.85)
    assert whole_share(stacks) >= 0.99 and total(stacks, r"\.py\)") > 0.9 * total(stacks)
    line = 1 + [text.endswith("# slow") for text in (PROGRAMS / script).read_text().split("\n")].index(True)
    screen = "\n".join(selfprof("report", tmp_path).stdout.split("\n")[:FIRST_SCREEN])
    assert re.search(rf"planted\S* \({script}\) +{script}:{line}\b", screen), screen
