"""Shells, builds, runtimes and allocators run as they do bare, with their CPU time in the profile."""
import shutil

import pytest

from accounting import check_cpu_time, run_as_bare, summary, whole_share
from harness import HEAP_LIBRARY, LIBRARY, ROOT, compile_program, need, preload, run, total
from workloads import measure, prose

PROGRAMS = ROOT / "test/real/programs"


@pytest.fixture
def profile(tmp_path):
    return tmp_path / "run"


def stacks_of(argv, profile, **options):
    return check_cpu_time(profile, run_as_bare(argv, profile, **options))


def programs_in(profile):
    return [process["program"] for process in summary(profile)["processes"]]


def test_a_bash_pipeline(profile, tmp_path):
    script = r"""
        set -o pipefail
        trap 'echo done' EXIT
        tr ' ' '\n' <"$1" | sort | uniq -c | sort -k1,1nr -k2 | awk '{ n += $1 * NR } END { print n }'
        sum=$(gzip -9 <"$1" | gzip -d | sha256sum)
        while read -r first _; do ((letters += ${#first})); done < <(head -n 20000 "$1")
        yes | head -n 1
        echo "${PIPESTATUS[*]} $sum $letters" """
    stacks = stacks_of([need("bash"), "-c", script, "-", prose(tmp_path / "prose.txt", 8e6)], profile)
    assert whole_share(stacks) >= 0.99
    assert {"bash", "tr", "sort", "uniq", "gzip", "sha256sum"} <= set(programs_in(profile))


def test_a_parallel_build_is_one_profile(profile, tmp_path):
    script = 'rm -rf "$1" && make -s -j2 BUILD="$1" && cksum "$1/libselfprof.so" "$1/selfprof"'
    stacks = stacks_of(["sh", "-c", script, "-", tmp_path / "build"], profile, cwd=ROOT, timeout=1200)
    assert whole_share(stacks) >= 0.99
    assert programs_in(profile).count("as") >= len(list((tmp_path / "build").rglob("*.o"))) > 100


def test_python_with_multiprocessing(profile):
    stacks = stacks_of([need("python3"), "-B", PROGRAMS / "pool.py"], profile)
    assert whole_share(stacks) >= 0.99
    assert total(stacks, "_PyEval_EvalFrameDefault") >= 0.8 * total(stacks)


def test_ruby(profile):
    stacks = stacks_of([need("ruby"), PROGRAMS / "words.rb"], profile)
    assert total(stacks, "rb_vm_exec") >= 0.8 * total(stacks)


def test_node(profile):
    stacks = stacks_of([need("node"), PROGRAMS / "workers.js"], profile)
    assert whole_share(stacks) >= 0.9
    assert total(stacks, "node::worker::Worker::Run") > 0 and total(stacks, "PBKDF2") > 0


def test_java(profile, tmp_path):
    run([need("javac"), "-d", tmp_path, PROGRAMS / "Threads.java"])
    stacks = stacks_of([need("java"), "-XX:+PreserveFramePointer", "-cp", tmp_path, "Threads"], profile)
    assert total(stacks, "JavaMain") > 0 and total(stacks, "CompileBroker") > 0


def test_rust(profile, tmp_path):
    run([need("rustc"), "--edition=2021", "-O", "-o", tmp_path / "threads", PROGRAMS / "threads.rs"])
    stacks = stacks_of([tmp_path / "threads"], profile)
    assert whole_share(stacks) >= 0.99
    assert total(stacks, "threads::tally") >= 0.5 * total(stacks)


def test_go_with_cgo(profile, tmp_path):
    shutil.copy(PROGRAMS / "cgo.go", tmp_path)
    run([need("go"), "build", "cgo.go"], cwd=tmp_path, timeout=600,
        env={"CGO_ENABLED": 1, "GOPROXY": "off", "GOCACHE": tmp_path / "cache", "GOPATH": tmp_path / "go"})
    stacks = stacks_of([tmp_path / "cgo"], profile)
    assert total(stacks, "mix_in_c") >= 0.1 * total(stacks)
    assert total(stacks, r"main\.main\.func1;main\.tallyInGo") >= 0.1 * total(stacks)


def test_jemalloc_with_its_background_threads(profile, tmp_path):
    if run(["gcc", "-print-file-name=libjemalloc.so.2"]).stdout[0] != "/":
        pytest.skip("jemalloc is not installed")
    host = compile_program("real/programs/heap.cc", tmp_path, "-DROUNDS=1500000", "-l:libjemalloc.so.2")
    stacks = stacks_of([host], profile, env={"MALLOC_CONF": "background_thread:true"})
    assert whole_share(stacks) >= 0.99
    assert any("jemalloc" in module["name"] for module in summary(profile)["modules"])


@pytest.fixture(params=["g++", "clang++"])
def sanitized(request, tmp_path):
    """GCC links AddressSanitizer's runtime as a shared library, and clang into the program."""
    run([need(request.param), "-O1", "-g", "-pthread", "-fsanitize=address", "-DROUNDS=500000",
         PROGRAMS / "heap.cc", "-o", tmp_path / "heap"])
    return tmp_path / "heap"


def test_address_sanitizer(sanitized, profile):
    # The heap library rightly warns that it cannot see the malloc that clang links in.
    stacks = stacks_of([sanitized], profile, env={"SELFPROF_LOG": "off"} if LIBRARY == HEAP_LIBRARY else {})
    assert total(stacks, "churn") >= 0.7 * total(stacks)


def test_address_sanitizer_still_finds_its_bugs(sanitized, profile):
    outcome = measure([sanitized, "use-after-free"], preload(profile))
    assert outcome.status == 1 and b"heap-use-after-free" in outcome.stderr
