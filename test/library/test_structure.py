"""The layout is what docs/design.md says, by the symbols of the built objects."""
import collections
import functools
import graphlib
import re
from pathlib import Path

import pytest

from harness import BUILD, ROOT, TOOL, run

COMMON = [f"common/{name}" for name in ("base", "event", "settings", "unwind", "dump", "python")]
LIBRARY = [f"preload/{name}" for name in ("capture", "sources", "signals", "lifecycle", "overrides", "api")]
COMMAND = [f"tool/{name}" for name in ("base", "dump", "symbols", "profile", "views", "formats",
                                       "outside", "commands")]
PRODUCTS = {"library": COMMON + LIBRARY, "command": COMMON + COMMAND}

# What the kernel enters, and what is handed to it to call upward.
HANDLER_ROOTS = ["signals_on_signal", "deliver_wrapped", "threads_claim"]
# All that they reach outside the library, and why that is safe.
MAY_REACH = {
    "pthread_self": "reads the thread pointer",
    "pthread_setspecific": "for one of the first 32 keys, stores into the thread's own structure",
    "__libc_stack_end": "data",
    "_r_debug": "data",
    "_DYNAMIC": "data",
    "_GLOBAL_OFFSET_TABLE_": "data",
    "__stack_chk_guard": "data, where the compiler protects the stack",
    "__stack_chk_fail": "the same; it ends the process",
    "__start_selfprof_unseen": "the linker's",
    "__stop_selfprof_unseen": "the linker's",
}


def sources(*tops, suffixes=(".c",)):
    return sorted(path.relative_to(ROOT) for top in tops for path in (ROOT / top).rglob("*")
                  if path.suffix in suffixes)


def object_of(source):
    return BUILD / "obj" / source.with_suffix(".o")


def folder_of(source):
    return "/".join(source.parts[:2])


@functools.cache
def symbol_tables():
    """For each source file: the global symbols that it defines, and those that it needs."""
    files = {str(object_of(source)): source for source in sources("common", "preload", "tool")}
    defined, needed = collections.defaultdict(set), collections.defaultdict(set)
    listing = run(["nm", "--extern-only", "--portability", "--print-file-name", *files]).stdout
    for line in listing.splitlines():
        path, name, kind, *_ = line.split()
        (needed if kind in "Uw" else defined)[files[path[:-1]]].add(name)
    return defined, needed


def uses(product):
    """{file: {file that it uses: a symbol}}"""
    defined, needed = symbol_tables()
    files = sources(*{folder.split("/")[0] for folder in PRODUCTS[product]})
    libc = re.search(r"libc.so.6 => (\S+)", run(["ldd", TOOL]).stdout)[1]
    overridden = set(re.findall(r" (\w+)@", run(["nm", "-D", "--defined-only", libc]).stdout))
    home = {name: source for source in files for name in defined[source] - overridden}
    return {source: {home[name]: name for name in needed[source] if name in home} for source in files}


@pytest.mark.parametrize("product", PRODUCTS)
def test_a_folder_uses_only_those_before_it(product):
    order, used = PRODUCTS[product], uses(product)
    assert {folder_of(source) for source in used} == set(order)
    assert sum(map(len, used.values())) > len(used)
    assert [f"{source} uses {name} of {other}" for source in used for other, name in used[source].items()
            if order.index(folder_of(other)) > order.index(folder_of(source))] == []


@pytest.mark.parametrize("product", PRODUCTS)
def test_no_files_use_each_other_in_a_circle(product):
    used = uses(product)
    assert len(list(graphlib.TopologicalSorter(used).static_order())) == len(used)


def test_one_function_emits_every_sample():
    _, needed = symbol_tables()
    emitters = [source for source in needed if "records_sample" in needed[source]]
    assert emitters == [Path("preload/capture/capture.c")]
    assert (ROOT / "preload/capture/capture.c").read_text().count("records_sample(") == 1


def test_only_the_table_knows_the_sources():
    defined, needed = symbol_tables()
    tables = {name for source in sources("preload/sources") for name in defined[source]
              if re.fullmatch("[a-z]+_(source|signals)", name)}
    assert {"tick_source", "perf_signals", "wall_source"} <= tables
    assert [source for source in needed if needed[source] & tables] == [Path("preload/sources/registry.c")]


def test_no_two_structs_or_source_files_share_a_name():
    files = sources("include", "common", "preload", "tool", suffixes=(".c", ".h"))
    homes = collections.defaultdict(list)
    for path in files:
        names = re.findall(r"\b(?:struct|union) (\w+) \{", (ROOT / path).read_text())
        for name in names + [path.name] * (path.suffix == ".c"):
            homes[name].append(str(path))
    assert homes["thread"] and {name: paths for name, paths in homes.items() if len(paths) > 1} == {}


def test_what_the_real_handler_can_reach_calls_nothing_in_libc(tmp_path):
    """The linker keeps each function and table that the handler refers to, however indirectly."""
    objects = [object_of(source) for source in sources("common", "preload")]
    whole, kept = tmp_path / "whole.o", tmp_path / "kept.o"
    run(["ld", "-r", "--unique", "-o", whole, *objects])
    # The linker would keep the constructor for its own sake, and the overrides whose bounds the walk
    # compares with.
    run(["objcopy", *(f"--globalize-symbol={root}" for root in HANDLER_ROOTS),
         "--remove-section=.init_array*",
         "--rename-section=selfprof_unseen=.text.unseen", whole])
    run(["ld", "-r", "--gc-sections", *(f"--require-defined={root}" for root in HANDLER_ROOTS),
         "-o", kept, whole])

    table = [line.split() for line in run(["nm", "--portability", kept]).stdout.splitlines()]
    inside = {name for name, kind, *_ in table if kind not in "Uw"}
    assert {"walk_stack", "dump_rotate", "perf_open", "signals_settle"} <= inside
    assert "plan_events" not in inside
    referred = set(re.findall(r"R_\w+ +([A-Za-z_][\w.]*)", run(["objdump", "-r", kept]).stdout))
    # NEXT keeps the address of libc's function in a variable that is named for it.
    looked_up = {match[1] for name in inside if (match := re.search(r"libc_next_(\w+)", name))}
    assert "libc_next_close" in run(["nm", whole]).stdout
    outside = {name for name in referred - inside if not name.startswith("__aarch64_")}
    assert {"pthread_setspecific"} <= outside and (outside | looked_up) - set(MAY_REACH) == set()
