"""Runs each cmocka case as a test of its own, and ends the run with one line of totals."""
import re
import subprocess

import pytest

from browser import driver, open_page, page  # noqa: F401 (fixtures)
from harness import BUILD
from tolerance import Imprecise, misses

RERUNS = 5


class UnitCase(pytest.Item):
    def runtest(self):
        program = BUILD / "test/unit" / self.path.stem
        done = subprocess.run([program, self.name], capture_output=True, text=True, errors="replace",
                              timeout=300)
        output = done.stdout + done.stderr
        if done.returncode == 0 and f"[  SKIPPED ] {self.name}" in output:
            reason = re.search(r"^skip: (.*)", output, re.M)
            pytest.skip(reason[1] if reason else "no reason given")
        if done.returncode != 0 or f"[       OK ] {self.name}" not in output:
            pytest.fail(output, pytrace=False)

    def reportinfo(self):
        return self.path, 0, self.name


class UnitFile(pytest.File):
    def collect(self):
        for name in re.findall(r"cmocka_unit_test\w*\(\s*(\w+)", self.path.read_text()):
            yield UnitCase.from_parent(self, name=name)


def pytest_collect_file(file_path, parent):
    return UnitFile.from_parent(parent, path=file_path) if file_path.name.endswith("_test.c") else None


def pytest_configure(config):
    config.option.reruns = RERUNS


def pytest_runtest_setup():
    misses.clear()


@pytest.hookimpl(trylast=True)
def pytest_runtest_call():
    """Reached only when the test itself has passed."""
    if misses:
        raise Imprecise("\n".join(misses))


def pytest_runtest_makereport(item, call):
    """Only a sampled figure that is nearly right gets another run. Any other failure uses them all up."""
    if call.excinfo and not call.excinfo.errisinstance(Imprecise):
        item.execution_count = RERUNS + 1


def pytest_unconfigure(config):
    if hasattr(config, "workerinput"):
        return
    stats = config.pluginmanager.get_plugin("terminalreporter").stats
    kinds = "passed", "failed", "error", "skipped"
    passed, failed, errors, skipped = (len(stats.get(kind, [])) for kind in kinds)
    print(f"{passed} passed, {failed + errors} failed, {skipped} skipped")
