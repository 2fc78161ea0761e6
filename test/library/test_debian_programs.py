"""Stripped programs without frame pointers, as the distribution ships them, under a bare preload."""
import pytest

import workloads
from accounting import check_cpu_time, run_as_bare, whole_share
from harness import need, total


@pytest.mark.parametrize("name", ["sqlite3", "xz", "perl"])
def test_a_packaged_program_gets_a_whole_and_small_profile(name, tmp_path):
    need(name)
    profile = tmp_path / "run"
    outcome = run_as_bare(getattr(workloads, name)(tmp_path, 0.6), profile)
    stacks = check_cpu_time(profile, outcome, least=0.9)
    assert whole_share(stacks) >= 0.99
    size = sum(dump.stat().st_size for dump in profile.glob("*.sprof"))
    assert size < 300_000 * max(1, outcome.cpu_s / 2)
    assert total(stacks, r"^(_start|__clone3?|clone3?|[^;]+\+0x[0-9a-f]+);") >= 0.99 * total(stacks)
