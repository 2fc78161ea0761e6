"""Whose code a frame is, and the options that choose frames."""
import re

import pytest

from dumps import Dump
from harness import compile_program, folded, need, preload, run, selfprof, total

RUST = """use std::collections::BTreeMap;
#[inline(never)]
fn rebuild_index(seed: usize) -> usize {
    let mut index = BTreeMap::new();
    for i in 0..5000 { index.insert(((i + seed) * 7919 % 5003).to_string(), vec![i]); }
    index.len()
}
#[inline(never)]
fn order_prices(seed: usize) -> usize {
    let mut prices: Vec<f64> = (0..20000).map(|i| ((i + seed) as f64).sin()).collect();
    prices.sort_by(|a, b| a.partial_cmp(b).unwrap());
    prices[seed % 100].to_bits() as usize % 2
}
fn main() { println!("{}", (0..200).map(|seed| rebuild_index(seed) + order_prices(seed)).sum::<usize>()); }
"""


@pytest.fixture(scope="module", params=["c", "c++", "rust"])
def planted(request, tmp_path_factory):
    """A run's folder, and the functions that were planted in it."""
    folder = tmp_path_factory.mktemp("planted")
    if request.param == "c":
        argv, names = [compile_program("programs/planted.c", folder, "-lm")], ["fill_waves", "order_prices"]
    elif request.param == "c++":
        argv = [compile_program("programs/planted.cc", folder), "index", "sort", "churn"]
        names = ["rebuild_index", "order_prices", "churn"]
    else:
        (folder / "planted.rs").write_text(RUST)
        run([need("rustc"), "-O", "-g", "planted.rs"], cwd=folder)
        argv, names = [folder / "planted"], ["planted::rebuild_index", "planted::order_prices"]
    run(argv, env=preload(folder / "run"))
    return folder / "run", names


def test_the_planted_functions_and_their_lines_are_on_the_first_screen(planted):
    folder, names = planted
    lines = selfprof("report", folder).stdout.splitlines()
    for name in names:
        assert any(re.search(rf" {name} +planted\.\w+:\d+ +\d+% in ", line) for line in lines[:16]), lines
    assert max(map(len, lines)) < 250


def test_choosing_frames_keeps_the_total(planted):
    folder, names = planted
    whole = total(folded(folder))
    for options in (["--frames", "mine"], ["--hide", "alloc|sort"], ["--show", names[0]]):
        assert total(folded(*options, folder)) == whole
    assert total(folded("--hide", "sort", folder), "sort") == 0 < total(folded(folder), "sort")
    own = folded("--frames", "mine", folder)
    assert total(own, "__libc_start") < 0.02 * whole
    assert total(own, names[0]) == total(folded(folder), names[0])


@pytest.fixture
def mixed(tmp_path):
    dump = Dump()
    dump.sample("_start;main;std::sort<int*>;std::partition<int*>;compare", 10)
    dump.sample("_start;main;std::sort<int*>;std::partition<int*>", 60)
    dump.sample("_start;main;vendored;helper", 25)
    dump.sample("_start;__early", 5)
    dump.write(tmp_path / "a.sprof")
    return tmp_path


@pytest.mark.parametrize("options, expected", [
    ("--frames mine", {"main;compare": 10, "main;std::sort<int*>": 60, "main;vendored;helper": 25,
                       "[other code];__early": 5}),
    ("--frames mine --mine ^main$",
     {"main;std::sort<int*>": 70, "main;vendored": 25, "[other code];__early": 5}),
    ("--hide std:: --hide ^_", {"main;compare": 10, "main": 60, "main;vendored;helper": 25, "[hidden]": 5}),
    ("--show main|helper", {"main": 70, "main;helper": 25, "[hidden]": 5}),
    ("--focus partition --hide partition|_start",
     {"main;std::sort<int*>;compare": 10, "main;std::sort<int*>": 60}),
    ("--hide app", {"[hidden]": 100})])
def test_each_option_gives_these_stacks(mixed, options, expected):
    assert dict(folded(*options.split(), mixed, value="samples")) == expected


@pytest.mark.parametrize("options, cause", [("--frames ours", "try all, mine or script"),
                                            ("--hide (", "regular expression"), ("--mine (", "(")])
def test_a_bad_value_is_named(mixed, options, cause):
    done = selfprof("report", *options.split(), mixed, check=False)
    assert done.returncode == 2 and cause in done.stderr


def test_long_template_arguments_are_folded_for_people_alone(tmp_path):
    name = f"shop::Table<{', '.join(['std::vector<std::string>'] * 30)}>::find_row"
    dump = Dump()
    dump.sample(["main", name], 100)
    folder = dump.write(tmp_path / "a.sprof").parent
    for words in (["report"], ["report", "--functions"], ["report", "--top-down"],
                  ["report", "--by", "thread"]):
        assert "shop::Table<...>::find_row" in selfprof(*words, folder).stdout
    assert "shop::Table<...>::find_row" in selfprof("diff", folder, folder).stdout
    assert ">shop::Table&lt;...&gt;::find_row</text>" in selfprof("export", "--format", "svg", folder).stdout
    assert name in selfprof("report", "--functions", "--full-names", folder).stdout
    assert folded("--focus", "shop::Table<...>::find_row", folder, value="samples") == [(f"main;{name}", 100)]


def test_a_packaged_program_opens_on_its_branches(tmp_path):
    query = ("with recursive n(i) as (select 1 union all select i + 1 from n where i < 1500000) "
             "select sum(i) from n")
    run([need("sqlite3"), ":memory:", query], env=preload(tmp_path))
    screen = "\n".join(selfprof("report", tmp_path).stdout.splitlines()[:16])
    assert "Main branches" in screen and "sqlite3VdbeExec" in screen and "Your function" not in screen
