"""A page that can be handed on: what its address holds, and what it leaves out."""
import shutil
from urllib.parse import quote

import pytest

import scenes
from browser import wait_for
from dumps import HOSTILE_NAMES, Dump, hostile_dump
from harness import ROOT, compile_program, selfprof


def appearance(page):
    """All that a reader has chosen, as the page shows it once it has followed any change of layout."""
    page.driver.execute_async_script("""
        const after = (frames) => frames ? requestAnimationFrame(() => after(frames - 1)) : arguments[0]();
        after(3)""")
    return page.driver.execute_script("""
        const all = (selector) => [...document.querySelectorAll(selector)];
        return [
            all('select, input').map(e => e.type == 'checkbox' ? e.checked : e.value),
            all('[aria-selected=true], [aria-pressed=true], [aria-sort], #selected, #matched, aside')
                .filter(e => e.offsetParent).map(e => e.textContent + e.ariaSort),
            all('#axis').map(e => e.toDataURL())]""")


def test_reload_and_a_copied_link_bring_back_every_choice(page):
    assert page.fragment() == ""
    page.pick("thread", "painter")
    page.pick("label", "request=checkout")
    page.set_range(0.5, 0.9)
    page.press("z")
    page.zoom(0.5, 2)
    page.search("cop")
    page.press("i")
    page.zoom(0.5, 1)
    chosen, boxes = appearance(page), [page.box(0.5, depth) for depth in range(3)]
    assert boxes[0][0] == "all under draw" and page.text("#selected").startswith("350 ms")
    link = page.fragment()
    page.driver.refresh()
    page.await_start()
    assert (appearance(page), [page.box(0.5, depth) for depth in range(3)]) == (chosen, boxes)
    page.visit("")
    assert appearance(page) != chosen
    page.visit(link)
    assert (appearance(page), [page.box(0.5, depth) for depth in range(3)]) == (chosen, boxes)


def test_a_link_holds_the_view_the_event_the_order_and_the_state(open_page, tmp_path):
    page = open_page(scenes.waits(tmp_path))
    page.pick("idle", "Included")
    page.pick("state", "Waiting (")
    page.table("waits")
    page.click("#waits th button", "Threads")
    page.click("#waits th button", "Threads")
    assert page.fragment() == "#view=waits&state=waiting&idle=included&sort=-threads"
    chosen, rows = appearance(page), page.table("waits")
    page.visit(page.fragment())
    assert (appearance(page), page.table("waits")) == (chosen, rows) and rows[-1][1] == "40"
    page.visit("#event=task-clock&view=functions")
    assert page.self_times() == {"compute": "400 ms"}


def test_back_undoes_one_step_and_typing_or_a_drag_is_one_step(page):
    steps = [appearance(page)]
    for step in (lambda: page.zoom(0.8, 2), lambda: page.search("nest"),
                 lambda: page.pick("thread", "painter"),
                 lambda: page.point("#plot", 0.5, 30).click_and_hold().move_by_offset(40, 0)
                 .move_by_offset(40, 0).move_by_offset(40, 0).release().perform(),
                 lambda: page.table("functions")):
        step()
        assert appearance(page) != steps[-1]
        steps.append(appearance(page))
    for expected in reversed(steps[:-1]):
        page.travel(-1)
        assert appearance(page) == expected
    assert page.box(0.1, 3)[0] == "copy"
    page.travel(1)
    assert page.box(0.1, 3)[0] == "nest"


def test_an_address_edited_by_hand_is_followed(page):
    page.driver.get(page.path.as_uri() + "#time=..400ms&view=functions")
    wait_for(page.driver, lambda: page.text("#selected").startswith("400 ms"))
    assert page.find("#functions").is_displayed()


def test_a_link_fits_the_page_of_another_run(page, open_page, tmp_path):
    page.zoom(0.8, 2)
    link = page.fragment()
    dump = Dump()
    dump.sample("other;thing", count=90)
    dump.sample("main;parse;lex", count=10)
    other = open_page(dump.write(tmp_path / "other/1.sprof"))
    other.visit(link)
    assert other.box(0.9, 3) == ["lex", "10.0 ms, 10.0%, 100.0% of the zoom"]


@pytest.mark.parametrize("value",
                         ["<img src=x onerror=alert(1)>", "__proto__", "constructor", "-1", "1e99..NaN",
                          "9..1", "%", "//"])
def test_what_the_address_holds_is_text_or_is_ignored(page, value):
    first = appearance(page)
    names = ("view frames event process thread label state idle time timeline inverted zoom callers "
             "function line")
    page.visit("#" + "&".join(f"{name}={quote(value, safe='%')}" for name in [*names.split(), "sort", value]))
    assert appearance(page) == first
    page.visit(f"#search={quote(value)}")
    assert page.find("#search").get_property("value") == value and not page.texts("img")


def test_hostile_names_survive_the_address(open_page, tmp_path):
    page = open_page(hostile_dump(tmp_path / "run/1.sprof"))
    page.pick("label", HOSTILE_NAMES[-1].decode())
    page.pick("thread", HOSTILE_NAMES[-1].decode())
    page.zoom(0.5, 2)
    chosen = appearance(page)
    page.visit(page.fragment())
    assert appearance(page) == chosen and page.text("#details h2 span") == HOSTILE_NAMES[-1].decode()


def test_inverting_keeps_the_zoom(page):
    page.zoom(0.8, 2)
    page.press("i")
    assert page.box(0.5, 0) == ["all under parse", "400 ms, 40.0%"]
    assert page.box(0.9, 1) == ["copy", "100 ms, 10.0%, 25.0% of the zoom"]
    page.press("i")
    assert page.box(0.1, 3) == ["nest", "300 ms, 30.0%, 75.0% of the zoom"]
    page.press("ESCAPE", "i")
    page.zoom(0.1, 1)
    page.press("i")
    assert page.box(0.5, 0) == ["all that ends in copy", "550 ms, 55.0%"]
    assert page.box(0.9, 2) == ["parse", "100 ms, 10.0%, 18.2% of the zoom"]
    page.find("#unzoom").click()
    assert page.box(0.5, 0) == ["all", "1.00 s, 100.0%"]


SOURCE_TEXT = b"CLOCKS_PER_SEC"


@pytest.fixture
def program(tmp_path):
    return compile_program(shutil.copy(ROOT / "test/programs/page_lines.c", tmp_path), tmp_path)


@pytest.mark.parametrize("options", [[], ["--no-report"], ["--no-page", "--format", "html"],
                                     ["--format", "html,json,firefox,speedscope,callgrind,svg,folded"]])
def test_record_leaves_no_source_in_the_folder(program, tmp_path, options):
    selfprof("record", "--no-source", *options, "-o", tmp_path / "run", program)
    assert b"churn" in (tmp_path / "run/profile.html").read_bytes()
    assert [path for path in (tmp_path / "run").rglob("*.*") if SOURCE_TEXT in path.read_bytes()] == []


def test_no_source_keeps_the_lines_and_their_figures(open_page, program, tmp_path):
    selfprof("record", "-o", tmp_path / "run", program)
    assert SOURCE_TEXT in (tmp_path / "run/profile.html").read_bytes()
    selfprof("report", "--html", tmp_path / "report.html", "--no-source", tmp_path / "run")
    assert SOURCE_TEXT not in (tmp_path / "report.html").read_bytes()
    with_source = open_page(tmp_path / "run").table("lines")
    page = open_page("--no-source", tmp_path / "run")
    assert SOURCE_TEXT not in page.path.read_bytes()
    assert page.table("lines") == [[*row[:3], ""] for row in with_source]
    assert "left out by --no-source" in page.find("#source").text
