"""What `diff -o` draws: the differential flame graph, and the page."""
import re
from xml.etree import ElementTree

import dumps
from browser import errors
from dumps import BLOCKED, MS, NANOSECONDS, Dump
from harness import selfprof

GREY = "#e2e0dc"
WALL_EVENTS = [("wall", NANOSECONDS, 10 * MS, dumps.WALL, 1), ("task-clock", NANOSECONDS, MS, dumps.PERF)]


def with_callers(folder, each):
    dump = Dump()
    for caller in range(40):
        dump.sample(f"main;caller{caller};shared", each)
    dump.sample("main;steady", 100 + each)
    return dump.write(folder / "a.sprof").parent


def fills(path, name):
    return [group[1].get("fill")
            for group in ElementTree.parse(path).iter() if group.get("data-name") == name]


def test_a_function_that_grew_over_many_callers_is_coloured(tmp_path):
    selfprof("diff", "-o", tmp_path / "d.svg", with_callers(tmp_path / "a", 3),
             with_callers(tmp_path / "b", 7))
    shared = fills(tmp_path / "d.svg", "shared")
    assert len(shared) == 40 and GREY not in shared
    assert fills(tmp_path / "d.svg", "steady") == fills(tmp_path / "d.svg", "caller0") == [GREY]


def test_the_picture_leaves_out_the_idle_waits_that_the_text_does(tmp_path):
    for side, ms in ("a", 1000), ("b", 1900):
        dump = Dump(events=WALL_EVENTS)
        dump.sample("main;work", ms, event=1)
        for thread in range(2, 10):
            dump.thread(thread, "pool", at=0)
            dump.sample("run;pthread_cond_wait", weight=ms * MS, bits=BLOCKED, syscall=202, at=ms * MS)
        dump.write(tmp_path / side / "a.sprof")
    for options, change in ([], "+900 ms"), (["--idle"], "+8.10 s"):
        text = selfprof("diff", *options, "-o", tmp_path / "d.svg", tmp_path / "a", tmp_path / "b").stdout
        assert f"Change  {change}" in text
        assert re.search(rf"<title>all \(.*, {re.escape(change)}\)", (tmp_path / "d.svg").read_text())


def test_the_page_has_the_texts_table_and_three_graphs_that_zoom_apart(driver, tmp_path):
    text = selfprof("diff", "-n3", "-o", tmp_path / "d.html", with_callers(tmp_path / "a", 3),
                    with_callers(tmp_path / "b", 7)).stdout
    driver.get((tmp_path / "d.html").as_uri())
    rows = [row.text.split() for row in driver.find_elements("css selector", "tr")]
    assert len(rows) == 3 and all(row in [line.split() for line in text.splitlines()] for row in rows)
    assert driver.find_element("id", "totals").text in text
    boxes = driver.find_elements("css selector", "[data-name=steady] rect")
    boxes[1].click()
    assert [float(box.get_attribute("width")) > 1170 for box in boxes] == [False, True, False]
    assert errors(driver) == []


def test_hostile_names_stay_text_on_the_page(driver, tmp_path):
    dumps.hostile_dump(tmp_path / "a/a.sprof")
    selfprof("diff", "-n0", "-o", tmp_path / "d.html", tmp_path / "a", tmp_path / "a")
    driver.get((tmp_path / "d.html").as_uri())
    assert "<img src=x" in driver.find_element("css selector", "table").text
    assert driver.find_elements("css selector", "img") == [] and errors(driver) == []
