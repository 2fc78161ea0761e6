"""The sampled total is the CPU time that the kernel says was used, at any rate, and the report says what
its cost covers. Throttling needs a limit lowered, and is tested in test/kernels."""
import pytest

from accounting import summary
from harness import compile_program, folded, preload, scratch_folder, total
from probes import need_perf
from tolerance import near_share
from workloads import measure


@pytest.fixture(scope="module")
def program():
    return compile_program("programs/user_and_system.c", scratch_folder())


def profile(program, folder, percent, **settings):
    """Returns the stacks, their sum as a share of wait4's figure, and the true share of system calls."""
    outcome = measure([program, 1500, percent], preload(folder, **settings))
    assert outcome.status == 0, outcome
    user, kernel = map(float, outcome.stdout.split())
    stacks = folded(folder)
    return stacks, total(stacks) / 1e9 / outcome.cpu_s, kernel / (user + kernel)


@pytest.mark.parametrize("percent", [0, 40], ids=["user-time", "system-calls"])
@pytest.mark.parametrize("freq", [100, 1000, 10000])
def test_the_total_is_within_three_percent_at_any_rate(program, freq, percent, tmp_path):
    need_perf()
    stacks, sampled, true_share = profile(program, tmp_path, percent, freq=freq)
    assert sampled == near_share(1, points=3)
    # 150 samples at 100 Hz leave the share a standard deviation of 4 points.
    assert total(stacks, "in_kernel") / total(stacks) == near_share(true_share, 9 if freq == 100 else 5)


def test_ticks_alone_give_the_total_at_a_rate_below_their_own(program, tmp_path):
    assert profile(program, tmp_path, 40, freq=100, source="timer")[1] == near_share(1, points=3)


def test_the_delivery_of_samples_is_not_shown_as_the_programs_system_time(program, tmp_path):
    need_perf()
    profile(program, tmp_path, 0, freq=10000)
    event = summary(tmp_path)["events"][0]
    assert event["state_weight"]["kernel"] / event["weight"] == near_share(0, points=4)


def test_the_cost_line_says_what_it_leaves_out(program, tmp_path):
    measure([program, 100, 0], preload(tmp_path))
    cost, = (line["text"] for line in summary(tmp_path)["trust"]["lines"] if line["topic"] == "Cost")
    assert "the kernel's work to interrupt and signal is extra" in cost
