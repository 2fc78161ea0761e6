"""How the views show interpreted frames: whose they are, and what of the interpreter is left out."""
import json
import re

import pytest

from harness import folded, preload, run, selfprof, total
from pythons import SYSTEM, python, record_script


@pytest.fixture(scope="module")
def mixed(tmp_path_factory):
    folder = tmp_path_factory.mktemp("mixed")
    record_script(SYSTEM, folder, "mixed.py")
    return folder


def test_the_overview_opens_on_the_scripts_own_functions_and_lines(mixed):
    own = selfprof("report", mixed).stdout.partition("Your function")[2].partition("\n\n")[0]
    assert re.search(r" f \(mixed.py\) +mixed.py:1[01] *$", own, re.M)
    assert re.search(r" squeeze \(mixed.py\) +mixed.py:23 +\d+% in (deflate|zlib_compress)", own)
    assert not re.search(r"%  +\S+ \(threading.py\)", own) and "PyEval" not in own


def test_annotate_lists_a_functions_python_source(mixed):
    listing = selfprof("annotate", "f", mixed).stdout
    assert re.search(r"^ *\d[\d.]* ms +\d[\d.]* ms +[\d.]+% +11 +total \+= i \* x$", listing, re.M)
    assert "def f(x):" in listing and listing == selfprof("annotate", "f (mixed.py)", mixed).stdout
    refused = selfprof("annotate", "--asm", "f", mixed, check=False)
    assert refused.returncode == 2 and "interpreted" in refused.stderr


def test_the_page_opens_on_the_scripts_own_functions_and_has_their_source(mixed, open_page):
    page = open_page(mixed)
    assert page.find("#frames-mine").get_attribute("aria-pressed") == "true"
    names = [name for _, _, name, _ in page.table("functions")]
    assert "f (mixed.py)" in names and "Thread.run (threading.py)" not in names
    assert ["mixed.py:11", "f (mixed.py)", "total += i * x"] in [row[1:] for row in page.table("lines")]
    page.check()


def test_a_launcher_is_not_the_users_code_and_typed_code_is(tmp_path):
    (tmp_path / "bin").mkdir()
    work = ("import difflib, time\n"
            "while time.process_time() < 0.2: difflib.SequenceMatcher(None, 'ab' * 50, 'ba' * 50).ratio()")
    (tmp_path / "bin/tool").write_text(work)
    run([python(SYSTEM), tmp_path / "bin/tool"], env=preload(tmp_path / "launched"))
    report = selfprof("report", tmp_path / "launched").stdout
    branches = report.partition("Main branches")[2].partition("\n\n")[0]
    assert "(difflib.py)" in branches and "PyEval" not in branches and "Your function" not in report
    run([python(SYSTEM), "-c", work], env=preload(tmp_path / "typed"))
    assert re.search(r"<module> \(<string>\) +<string>:2 +\d+% in SequenceMatcher",
                     selfprof("report", tmp_path / "typed").stdout)


def test_libraries_beside_pythons_own_are_foreign_wherever_the_environment_is(tmp_path):
    record_script("3.12", tmp_path, "mixed.py")
    stacks = folded("--frames", "mine", tmp_path)
    assert total(stacks, r"^squeeze \(mixed.py\);zlib_compress")
    assert not total(stacks, "squeeze.*;.*;.*deflate")


def test_functions_of_one_name_in_files_of_one_name_are_told_apart(tmp_path):
    for package in "reader", "writer":
        (tmp_path / package).mkdir()
        (tmp_path / package / "utils.py").write_text("def load():\n for _ in range(3_000_000): pass\n")
    script = "import reader.utils, writer.utils; reader.utils.load(); writer.utils.load()"
    run([python(SYSTEM), "-Bc", script], env=preload(tmp_path / "run"), cwd=tmp_path)
    report = selfprof("report", tmp_path / "run").stdout
    assert "load (reader/utils.py)" in report and "load (writer/utils.py)" in report
    assert "writer" not in selfprof("annotate", "load (reader/utils.py)", tmp_path / "run").stdout


def test_a_diff_is_of_the_scripts_functions(mixed, tmp_path):
    record_script(SYSTEM, tmp_path, "scenes.py", "spin")
    rows = json.loads(selfprof("diff", "--json", mixed, tmp_path).stdout)["functions"]
    row = next(row for row in rows if row["name"] == "f (mixed.py)")
    assert row["self"]["before"] > 0.95 * row["total"]["before"]
