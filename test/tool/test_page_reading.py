"""What a reader types into the page, and what must stay in sight."""
import pytest

import scenes
from dumps import BLOCKED, MS, NO_RULE, Dump
from harness import compile_program, preload, run

LONG_NAME = "hot_" + "abcdefghij" * 230


@pytest.mark.parametrize("search",
                         ["[incomplete]", "[kernel]", "[blocked: futex]", "[anything]", "[cut]|[kernel]"])
def test_an_absent_marker_matches_nothing(page, search):
    page.search(search)
    assert page.text("#matched") == "No match"


def test_a_marker_that_is_there_matches_itself_and_a_class_is_still_a_class(open_page, tmp_path):
    dump = Dump()
    dump.sample("main;malloc", count=70)
    dump.sample("calloc", count=10, bits=NO_RULE)
    dump.sample("main;free", count=20)
    page = open_page(dump.write(tmp_path / "run/1.sprof"))
    for search, share in ("[incomplete]", "10.0%"), ("[incomplete]|free", "30.0%"), ("[mc]alloc", "80.0%"):
        page.search(search)
        assert page.text("#matched b") == share


@pytest.mark.parametrize("search, calls",
                         [("read", ["read"]), ("^read$", ["read"]), ("lock", ["futex", "read"]),
                          ("I/O", ["read"]), ("take", ["futex"])])
def test_a_search_in_waits_keeps_the_rows_that_show_it(open_page, tmp_path, search, calls):
    dump = Dump(events=scenes.WALL_EVENTS)
    dump.sample("start_thread;a;b;c;take", weight=300 * MS, bits=BLOCKED, syscall=scenes.FUTEX)
    dump.sample("main;fetch", weight=200 * MS, bits=BLOCKED, syscall=scenes.READ)
    page = open_page(dump.write(tmp_path / "run/1.sprof"))
    page.search(search)
    assert [row[4] for row in page.table("waits")] == calls


@pytest.mark.parametrize("start, end, selected", [
    ("500ms", "", "500 ms"), ("0", "250 ms", "250 ms"), ("0,1", "0.3s", "200 ms"),
    ("100000us", "1m", "900 ms"),
    ("drawing", "", "600 ms"), ("parsing", "drawing", "400 ms")])
def test_the_range_fields_read_units_and_marks(page, start, end, selected):
    page.set_range(start, end or "1")
    assert page.text("#selected b") == selected and page.text("#range-problem") == ""


@pytest.mark.parametrize("typed, problem", [("5 parsecs", "Try 1.5, 500ms"), ("-1", "Try 1.5, 500ms"),
                                            ("500", "The run ends at 1 s.")])
def test_a_range_that_cannot_be_is_refused_in_words(page, typed, problem):
    page.driver.execute_script("arguments[0].select()", page.find("#from"))
    page.press(typed, "ENTER")
    assert page.find("#range-problem").text.startswith(problem) and page.text("#selected b") == "1.00 s"
    page.press("ESCAPE")
    assert page.text("#range-problem") == "" and page.find("#from").get_property("value") == "0"


def test_shortcuts_work_from_a_picker(page):
    page.pick("thread", "painter")
    page.driver.execute_script("arguments[0].focus()", page.find("#thread"))
    page.press("i")
    assert page.find("#inverted").is_selected() and page.text("#selected b") == "600 ms"
    page.press("0")
    assert page.text("#selected b") == "1.00 s"
    page.press("2")
    assert page.find("#functions").is_displayed()


@pytest.fixture(scope="module")
def long_run(tmp_path_factory):
    """A function of 2,300 characters, hot at line 123,456 of a file with a long name."""
    folder = tmp_path_factory.mktemp("long")
    source = folder / ("a_file_with_a_name_that_goes_on_" * 3 + ".c")
    source.write_text("#include <time.h>\n" + "\n" * 123452 +
                      f"""__attribute__((noipa)) void {LONG_NAME}(void)
{{
    for (volatile int i = 0; i < 1000000; i++) {{}}
}}
int main(void) {{ while (clock() < CLOCKS_PER_SEC / 5) {LONG_NAME}(); }}
""")
    run([compile_program(source, folder, name="long")], env=preload(folder / "run"))
    return folder / "run"


@pytest.mark.parametrize("width", [960, 1400])
def test_a_long_name_leaves_the_figures_the_callers_and_the_source_in_sight(open_page, long_run, width):
    page = open_page(long_run)
    page.resize(width)
    page.table("functions")
    page.click("#functions td", "hot_")
    assert page.in_sight("#details p:has(b)") and page.in_sight(".callers .entry")
    page.find("#details summary").click()
    assert page.find("#details .whole-name div").text == LONG_NAME and page.in_sight(".callers .entry")
    page.table("lines")
    assert page.in_sight(".source-line.chosen > :first-child")
    assert page.find("#source-text").size["height"] > 250
    page.press("1", "i")
    assert page.tip("#flame", 0.3, 28)[0].startswith("hot_") and page.find("#tip").size["height"] < 150


@pytest.mark.parametrize("width", [960, 1400])
def test_line_numbers_are_whole(open_page, long_run, width):
    page = open_page(long_run)
    page.resize(width)
    page.table("lines")
    for number in "#lines .line-number", ".source-line.chosen > :nth-child(3)":
        assert page.text(number).lstrip(":") == "123456" and page.in_sight(number)
    page.click("#lines td", "hot_")
    page.press("1")
    assert page.text(".lines .line-number") == ":123456" and page.in_sight(".lines .line-number")


def test_a_search_never_covers_the_source(open_page, long_run):
    page = open_page(long_run)
    page.table("lines")
    page.search("no such thing")
    assert page.find("#empty").text == "Nothing here matches the search."
    assert page.in_sight(".source-line.chosen > :first-child")
    page.search("volatile int")
    assert len(page.table("lines")) == 1


def test_waits_show_whole_names_at_960_pixels(open_page, tmp_path):
    dump = Dump(events=scenes.WALL_EVENTS)
    dump.sample("request_worker;handle_transfer_request;update_account_balance", weight=300 * MS,
                bits=BLOCKED,
                syscall=230)
    page = open_page(dump.write(tmp_path / "run/1.sprof"))
    page.resize(960)
    assert page.table("waits")[0][4:] == ["clock_nanosleep",
                                          "update_account_balance < handle_transfer_request < request_worker"]
    page.find("#waits tbody tr").click()
    assert page.in_sight(".callers .entry")
    assert all(page.in_sight(f"#waits tbody td:nth-child({column})") for column in range(1, 7))
    place = page.find("#waits .clamped")
    assert place.get_property("scrollHeight") == place.get_property("clientHeight") < 45
