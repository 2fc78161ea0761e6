"""Gives a test the guest that it names, and orders the tests so that each guest starts once, alone."""
import functools

import pytest

from harness import scratch_folder
from machines import MACHINES

running = {}


def machine_of(item):
    return item.callspec.params.get("guest") if hasattr(item, "callspec") else None


def pytest_configure(config):
    config.addinivalue_line("markers", "thorough: left out of `make test-kernels-quick`")


@pytest.hookimpl(trylast=True)
def pytest_collection_modifyitems(items):
    order = [None, *MACHINES]
    items.sort(key=lambda item: order.index(machine_of(item)))


def pytest_sessionfinish():
    while running:
        running.popitem()[1].close()


@functools.cache
def why_not(name):
    """Starts the machine once, and remembers why it had to be skipped."""
    try:
        running[name] = MACHINES[name].start(scratch_folder())
    except pytest.skip.Exception as skipped:
        return skipped.msg
    return None


@pytest.fixture
def guest(request):
    name = request.param
    if name not in running or running[name].process.poll() is not None:
        pytest_sessionfinish()
    if reason := why_not(name):
        pytest.skip(reason)
    if name not in running:
        running[name] = MACHINES[name].start(scratch_folder())
    return running[name]
