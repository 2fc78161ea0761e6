"""What the report, diff, pprof and the page make of a heap."""
import re

import pytest

from accounting import summary
from harness import need, run, selfprof
from heaps import MB, about, bytes_under, memory, play

UNITS = {"B": 1, "kB": 1e3, "MB": 1e6, "GB": 1e9}


def size_of(text):
    number, unit = re.search(r"([\d.]+) ([kMG]?B)", text).groups()
    return float(number) * UNITS[unit]


def rows(report, heading):
    return re.search(rf"{heading}.*\n((?:.+\n)+)", report)[1].splitlines()


@pytest.fixture(scope="module")
def habits(tmp_path_factory):
    folder = tmp_path_factory.mktemp("habits")
    return folder, selfprof("record", "--heap", "-o", folder, "--", memory(), "habits").stderr


def test_the_first_screen_has_the_peak_its_holder_the_leak_and_the_churn(habits):
    folder, report = habits
    heap = summary(folder)["heap"]
    assert size_of(re.search("peak of (.*)", report)[1]) == about(400)
    assert heap["peak"]["error"] == pytest.approx(2 * (400 * MB * 512 * 1024) ** 0.5, rel=0.2)
    assert re.search(r"100.0% .* hold +memory.c:\d+", rows(report, "Held at the peak by")[0])
    assert " leak " in rows(report, "Live at the end")[0]
    churn = rows(report, "Allocated by")[0]
    assert " churn " in churn and int(churn.split()[4].replace(",", "")) == pytest.approx(2e6, rel=0.1)
    assert "not in this profile" not in report and "Your function" in report


def test_a_focus_does_not_call_its_share_of_the_peak_a_peak(habits):
    report = selfprof("report", "-e", "heap-live", "--focus", "leak", habits[0]).stdout
    assert "0 B held at the peak" in report and "peak of" not in report


def test_time_gives_what_was_live_then_and_diff_what_grew(habits):
    folder, _ = habits
    for moment in "held", "..held", "churned..held":
        assert bytes_under("live", "hold leak", "--time", moment, folder) == [about(400), 0]
    assert bytes_under("peak", "hold leak", "--time", "..churned", folder) == [0, 0]
    grown = selfprof("diff", "-e", "heap-live", "--time", "held..", folder).stdout
    assert re.search(r"shrank +hold\n.*grew +leak", grown)


def test_steady_growth_is_told_from_a_cache_that_was_filled_once(tmp_path):
    live = rows(selfprof("report", play("trends", tmp_path, heap_period="64K")).stdout, "Live at the end")
    assert re.search(" drip .*growing", live[0]) and re.search(" cache .*flat since", live[1])


def test_memory_that_is_not_in_the_heap_is_said_to_be_missing(tmp_path):
    report = selfprof("report", play("maps", tmp_path)).stdout
    assert size_of(re.search(r"; (\S+ MB) is not in this profile: .*direct mappings", report)[1]) == \
        pytest.approx(200 * MB, rel=0.08)


def test_the_gate_works_on_bytes(habits, tmp_path):
    small, large = play("paused", tmp_path, heap_period="64K"), habits[0]
    for before, after, status in (small, large, 1), (large, small, 0), (large, large, 0):
        assert selfprof("diff", "-e", "heap-peak", "--fail-above", "10%", before, after,
                        check=False).returncode == status


def test_a_run_without_the_heap_says_how_to_get_one(tmp_path):
    selfprof("record", "-o", tmp_path, "true")
    for event in "heap-allocated", "heap-peak", "heap-live":
        done = selfprof("report", "-e", event, tmp_path, check=False)
        assert done.returncode == 2 and "record --heap" in done.stderr


@pytest.mark.parametrize("options", [[], ["-e", "heap-live"]], ids=["all", "live"])
def test_pprof_has_its_four_usual_columns(habits, options, tmp_path):
    selfprof("export", *options, "-o", tmp_path / "heap.pb.gz", habits[0])
    heap = summary(habits[0])["heap"]
    for column, unit, wanted in [("alloc_space", "B", heap["allocated"]["bytes"]),
                                 ("inuse_space", "B", heap["live"]["bytes"]),
                                 ("alloc_objects", "", heap["allocated"]["blocks"]),
                                 ("inuse_objects", "", heap["live"]["blocks"])]:
        top = run([need("go"), "tool", "pprof", "-top", f"-sample_index={column}",
                   f"-unit={unit or 'minimum'}", tmp_path / "heap.pb.gz"],
                  env={"GOCACHE": tmp_path / "go"}).stdout
        assert int(re.search(r"of (\d+)B? total", top)[1]) == pytest.approx(wanted, abs=3)


@pytest.mark.parametrize("event", ["heap-allocated", "heap-peak", "heap-live"])
@pytest.mark.parametrize("form", ["folded", "svg", "callgrind", "firefox", "speedscope", "json"])
def test_every_export_takes_each_event(habits, form, event):
    assert ("leak" if event == "heap-live" else "hold") in selfprof("export", "-f", form, "-e", event,
                                                                    habits[0]).stdout


def test_the_page_opens_on_the_peak_and_a_click_on_its_lane_shows_what_was_live_then(habits, open_page):
    read, page = summary(habits[0]), open_page(habits[0])
    assert list(page.self_times()) == ["hold"]
    assert size_of(page.text("#lane-names .lane-name:nth-child(2) .muted")) == \
        pytest.approx(read["heap"]["peak"]["bytes"], rel=0.02)
    held = next(mark["time_ns"] for mark in read["marks"] if mark["name"] == "held")
    page.point("#plot", (held - read["from_ns"]) / (read["until_ns"] - read["from_ns"]), 30).click().perform()
    assert "live at" in page.text("#selected") and list(page.self_times()) == ["hold"]
    assert size_of(page.text("#selected")) == pytest.approx(read["heap"]["peak"]["bytes"], rel=0.01)
    page.find("#reset").click()
    assert list(page.self_times()) == ["leak"]
