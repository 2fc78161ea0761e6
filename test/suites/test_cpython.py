"""CPython's own tests end the same way preloaded as they do bare, case by case."""
import re
import warnings
from collections import defaultdict
from pathlib import Path
from xml.etree import ElementTree

import pytest

from confinement import OUT, confined, fingerprint, remembered, this_library

PYTHON = Path("/usr/bin/python3").resolve()
FOLDER = Path("/usr/lib") / PYTHON.name / "test"
SECONDS = 900
SECOND_LOOKS = 4
WHOLE = "the module as a whole"

QUICK = """test_epoll test_fcntl test_file_eintr test_fork1 test_mmap test_os test_popen test_posix test_pty
    test_resource test_subprocess test_thread test_threading test_threadsignals""".split()

# The only cases that may differ. The library keeps one descriptor, for its dump, which these find.
LIST_DESCRIPTORS = {
    "test.test_subprocess.POSIXProcessTestCase.test_close_fds_when_max_fd_is_lowered":
        "its child calls fstat on numbers above a lowered limit, where the child's own dump is then kept",
    "test.test_subprocess.POSIXProcessTestCase.test_pass_fds_redirected":
        "its child calls fstat on every number, and wants no more open than it was given",
}


def modules():
    installed = (FOLDER / "test_os.py").exists()
    names = sorted(path.stem for path in FOLDER.glob("test_*") if path.suffix in ("", ".py"))
    missing = pytest.param("all", marks=[pytest.mark.quick, pytest.mark.skip(f"{FOLDER} has no tests")])
    return [pytest.param(name, marks=[pytest.mark.quick] * (name in QUICK))
            for name in names] if installed else [missing]


def outcomes(module, preloaded, cases=()):
    """Each case's outcome, and the log. No resource is enabled, so the tests use no network or device."""
    chosen = [word for case in cases for word in ("--match", case)]
    run = confined([PYTHON, "-m", "test", "--use", "none", "--verbose3", "--timeout", str(SECONDS - 20),
                    "--junit-xml", f"{OUT}/report", *chosen, module], preloaded, SECONDS)
    # Status 2 is for failed cases, which speak for themselves.
    found = {WHOLE: "ran" if run.report and run.status in (0, 2) else f"ended with status {run.status}"}
    for case in ElementTree.fromstring(run.report).iter("testcase") if run.report else ():
        bad = sorted({child.tag for child in case} & {"failure", "error", "skipped"})
        name = case.get("name", "a fixture")
        if bad or name not in found:
            found[name] = "failed" if {"failure", "error"} & set(bad) else "skipped" if bad else "passed"
    # A failed subtest is only in the log.
    found |= dict.fromkeys(re.findall(r"^(?:FAIL|ERROR): \w+ \(([\w.]+)\)", run.log, re.M), "failed")
    return found, run.log


def compare(module):
    """Some cases depend on timing even when bare. One that differs is run again on both sides, and is a
    fault if it twice ends as it never does bare. A crash or a hang is a fault the first time."""
    bare = remembered(f"{module}.bare", fingerprint(PYTHON), lambda: outcomes(module, False)[0])
    preloaded, log = outcomes(module, True)
    if bare[WHOLE] not in ("ran", preloaded[WHOLE]):  # what was remembered may be an accident
        bare = outcomes(module, False)[0]
    assert preloaded[WHOLE] == bare[WHOLE], log[-6000:]
    differing = sorted(case for case in bare.keys() | preloaded.keys()
                       if bare.get(case) != preloaded.get(case) and case not in LIST_DESCRIPTORS)
    seen = {False: defaultdict(list), True: defaultdict(list)}
    for look in range(1 + SECOND_LOOKS if differing else 0):
        for side, first in (False, bare), (True, preloaded):
            again = outcomes(module, side, differing)[0] if look else first
            for case in differing:
                seen[side][case].append(again.get(case, "did not run"))
    story = {case: f"{case}: bare {seen[False][case]}, preloaded {seen[True][case]}" for case in differing}
    faults = [story[case] for case in differing
              if sum(outcome not in seen[False][case] for outcome in seen[True][case]) >= 2]
    if faults:
        pytest.fail("\n".join([*faults, log[-6000:]]), pytrace=False)
    return {"cases": len(bare) - 1, "passed": list(bare.values()).count("passed"), "whole": bare[WHOLE],
            "unsteady": list(story.values())}


@pytest.mark.parametrize("module", modules())
def test_a_module_of_cpythons_tests_ends_as_it_does_bare(module):
    result = remembered(module, fingerprint(PYTHON, Path(__file__), this_library()), lambda: compare(module))
    for line in result["unsteady"]:
        warnings.warn(f"unsteady: {line}")
    if not result["passed"]:
        pytest.skip(f"none of its {result['cases']} cases passes here even bare; it {result['whole']}")
