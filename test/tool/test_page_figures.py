"""The page's figures against the report's, under the same filters."""
import re

import pytest

import scenes
from dumps import BLOCKED, EXECED, KERNEL, MS, Dump
from harness import compile_program, selfprof

AMOUNT = r"([\d.,]+ [nums]+)"


def report(*arguments):
    return selfprof("report", "-n", "0", *arguments).stdout


def report_functions(*arguments):
    """Each function's self time, its share, and the share of its total."""
    text = report("--functions", *arguments)
    heading = re.search(r"^ *Self .*Function.*\n", text, re.M)
    start = heading[0].index("Function")
    rows = text[heading.end():].split("\n\n")[0].splitlines()
    figures = [re.match(r" *(\S+%) +(0|\S+ \S+) +(\S+%)", row).groups() for row in rows]
    return sorted((row[start:].split("  ")[0], f"{time} {share}" if time != "0" else "", total)
                  for row, (share, time, total) in zip(rows, figures))


def as_reported(text):
    return text.replace("µ", "u").replace("<0.1%", "0.0%")


def page_functions(page):
    page.table("functions")
    while page.find("#functions tfoot button").is_displayed():
        page.find("#functions tfoot button").click()
    return sorted((name, as_reported(own), as_reported(total).split()[-1])
                  for own, total, name, _ in page.table("functions"))


def report_waits(*arguments):
    text = report("--waits", *arguments)
    heading = re.search(r"^ *Share .*Waiting in.*\n", text, re.M)
    call, place = heading[0].index("Call"), heading[0].index("Waiting in")
    rows = text[heading.end():].split("\n\n")[0].splitlines()
    figures = [re.match(rf" *(\S+%) +{AMOUNT} +(\d+)", row).groups() for row in rows]
    return sorted((f"{time} {share}", threads, row[call:place].strip(), row[place:].strip())
                  for row, (share, time, threads) in zip(rows, figures))


def page_waits(page):
    return sorted((as_reported(row[0]), row[1], row[4], place)
                  for row, place in zip(page.table("waits"), page.texts("#waits div > .clamped")))


@pytest.mark.parametrize("link, options", [
    ("", []), ("thread=painter.102", ["--thread", "painter"]), ("time=0.25..0.7", ["--time", "0.25..0.7"]),
    ("label=request=browse&time=50ms..", ["--label", "request=browse", "--time", "50ms.."])])
def test_cpu_time_is_the_reports(page, tmp_path, link, options):
    page.visit("#" + link)
    assert page_functions(page) == report_functions(*options, tmp_path / "phases")


@pytest.mark.parametrize("link, options", [
    ("", []), ("idle=included", ["--idle"]), ("thread=pool", ["--thread", "pool"]),
    ("thread=worker.102", ["--thread", "102"]), ("time=0.4..0.9", ["--time", "0.4..0.9"])])
def test_wall_time_and_waits_are_the_reports(open_page, tmp_path, link, options):
    run = scenes.waits(tmp_path)
    page = open_page(run)
    page.visit("#" + link)
    assert page_functions(page) == report_functions(*options, run)
    assert page_waits(page) == report_waits(*options, run)


@pytest.mark.parametrize("options", [["--focus", "park|take"], ["--ignore", "nap"],
                                     ["--thread", "pool", "--thread", "worker"]])
def test_an_export_is_the_report_with_the_same_options(open_page, tmp_path, options):
    run = scenes.waits(tmp_path)
    assert page_functions(open_page(*options, run)) == report_functions(*options, run)


def test_a_real_programs_waits_are_the_reports(open_page, tmp_path):
    selfprof("record", "--wall", "-o", tmp_path / "run", compile_program("programs/page_waits.c", tmp_path))
    page = open_page(tmp_path / "run")
    waits = page_waits(page)
    assert waits == report_waits(tmp_path / "run")
    assert any(call == "futex" and "update_balance" in place for _, _, call, place in waits)
    assert page_functions(page) == report_functions("--frames", "mine", tmp_path / "run")
    page.find("#frames-all").click()
    assert page_functions(page) == report_functions(tmp_path / "run")


def test_the_page_opens_on_the_users_functions_with_the_reports_figures(open_page, tmp_path):
    program = compile_program("programs/planted.cc", tmp_path)
    selfprof("record", "-o", tmp_path / "run", program, "index", "sort")
    page = open_page(tmp_path / "run")
    assert page.in_sight(".own")
    assert re.search(r"rebuild_index.*planted\.cc\s*:\d+", " ".join(page.texts(".own")), re.S)
    assert page_functions(page) == report_functions("--frames", "mine", tmp_path / "run")
    page.press("m")
    assert page_functions(page) == report_functions(tmp_path / "run")
    page = open_page("--frames", "all", tmp_path / "run")
    assert page_functions(page) == report_functions(tmp_path / "run")


def test_the_inverted_top_row_is_self_time_with_its_time_in_the_kernel(open_page, tmp_path):
    dump = Dump()
    dump.sample("main;store", count=200)
    dump.sample("main;store", weight=500 * MS, bits=KERNEL)
    dump.sample("main;parse", count=300)
    page = open_page(dump.write(tmp_path / "run/1.sprof"))
    page.press("i")
    assert page.tip("#flame", 0.3, 28)[:3] == ["store", "700 ms, 70.0%", "500 ms of it [kernel]"]
    assert page.box(0.9, 1) == ["parse", "300 ms, 30.0%"]
    assert re.search(r"70\.0% +700 ms +store", report("--bottom-up", tmp_path / "run"))


@pytest.mark.parametrize("cost, figure", [(10, "10.0 ms in the profiler"),
                                          (2, "25.0% of CPU time in the profiler")])
def test_the_profilers_cost_is_a_share_only_where_the_reports_is(open_page, tmp_path, cost, figure):
    dump = Dump(events=scenes.WALL_EVENTS, service_ns=cost * MS)
    dump.sample("main;work", event=1, count=8)
    dump.sample("main;nap", weight=2000 * MS, bits=BLOCKED, syscall=scenes.NANOSLEEP)
    page = open_page(dump.write(tmp_path / "run/1.sprof"))
    assert page.texts("#figures > span")[-1] == figure
    assert figure.split(" in the")[0] in page.text("#trust-lines")


def test_an_idle_thread_shows_its_wait(open_page, tmp_path):
    page = open_page(scenes.waits(tmp_path))
    assert "pool 103 (1.00 s)" in page.texts("#thread option")
    page.pick("thread", "pool 103")
    assert page.self_times() == {"park": "1.00 s"}
    page.pick("idle", "Left out")
    assert page.text("#empty") == "Only idle waits are selected, and they are left out."
    page.find("#reset").click()
    assert page.text("#selected").startswith("2.00 s")


def test_a_process_that_execs_can_be_chosen_whole(open_page, tmp_path):
    images = [(Dump(program="sh", state=EXECED), "expand", 100),
              (Dump(start=100 * MS, flags=0), "solve", 300),
              (Dump(pid=101, ppid=100, program="helper", flags=0), "help", 50)]
    for index, (dump, name, count) in enumerate(images):
        dump.counter(0, "page-faults")
        dump.sample(f"main;{name}", count=count)
        dump.reading(0, count)
        dump.write(tmp_path / f"run/{index}.sprof")
    page = open_page(tmp_path / "run")
    for picker in "thread", "process":
        page.visit("")
        page.pick(picker, "sh → app 100")
        assert page_functions(page) == report_functions(f"--{picker}", "100", tmp_path / "run")
        assert page.self_times() == {"expand": "100 ms", "solve": "300 ms"}
    assert ["page-faults", "400"] in page.cells("#lane-names > *")
    page.pick("process", "app 100")
    assert page.self_times() == {"solve": "300 ms"}


def test_label_shares_are_in_sight_and_are_the_reports(page, tmp_path):
    assert page.cells("#labels button") == [["request=checkout", "450 ms, 45.0%"],
                                            ["request=browse", "400 ms, 40.0%"],
                                            ["No label", "150 ms, 15.0%"]]
    assert page.in_sight("#labels button:last-child")
    assert re.search(r"45\.0% +450 ms .*checkout", report("--by", "label", tmp_path / "phases"))
    page.click("#labels button", "request=browse")
    assert page.self_times() == {"nest": "300 ms", "copy": "100 ms"}


def test_the_count_of_samples_and_a_foreign_call_s_share_are_the_report_s(open_page, tmp_path):
    program = compile_program("programs/planted.cc", tmp_path)
    selfprof("record", "-o", tmp_path / "run", "--", "sh", "-c",
             f"for i in $(seq 40); do {program} quit; done; {program} compute churn")
    text, page = selfprof("report", tmp_path / "run").stdout, open_page(tmp_path / "run")
    assert page.texts("#figures > span")[0] == re.search(r"[\d,]+ samples", text)[0]
    share, call = re.search(r" churn +planted.cc:\d+ +(\d+)% in (\w+)", text).groups()
    shown = re.search(rf"([\d.]+)% of it in\s*{call}", " ".join(page.texts(".own-call")))[1]
    assert abs(float(shown) - int(share)) <= 0.6
