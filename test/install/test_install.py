"""Each way of installing gives a selfprof that works away from the checkout. These test the last commit."""
import os
import re
import shutil

import pytest

from harness import ROOT, need, run
from probes import need_perf

QUERY = "with n(i) as (select 1 union all select i + 1 from n where i < 1500000) select sum(i) from n"
ANSWER = "1125000750000\n"


def make(source, *arguments):
    """Runs make as a user would: outside the make that started the tests."""
    fresh = ["env", "-u", "MAKEFLAGS", "-u", "MFLAGS", "-u", "MAKELEVEL", "-u", "BUILD"]
    return run([*fresh, "make", f"-j{os.cpu_count()}", "LDCONFIG=true", *arguments], cwd=source, timeout=1200)


def files_in(folder):
    return sorted(str(path.relative_to(folder)) for path in folder.rglob("*") if not path.is_dir())


@pytest.fixture(scope="module")
def work(tmp_path_factory):
    if not (ROOT / ".git").exists():
        pytest.skip("this tree is not a git checkout")
    return tmp_path_factory.mktemp("install")


@pytest.fixture(scope="module")
def clone(work):
    run([need("git"), "clone", "--quiet", f"file://{ROOT}", work / "clone"])
    return work / "clone"


@pytest.fixture(scope="module")
def package(clone):
    need("dpkg-shlibdeps")
    make(clone, "deb")
    return next(clone.glob("build/selfprof_*.deb"))


@pytest.fixture(scope="module")
def from_package(work, package):
    run(["dpkg-deb", "--extract", package, work / "unpacked"])
    return work / "unpacked/usr"


@pytest.fixture(scope="module")
def from_archive(work, clone):
    """Staged with another layout, then moved; its source is gone."""
    make(clone, "dist")
    run(["tar", "-xf", next(clone.glob("build/selfprof-*.tar.gz")), "-C", work])
    source = next(work.glob("selfprof-*"))
    make(source, "install", f"DESTDIR={work}/the stage", "PREFIX=/opt/tools", "LIBDIR=/opt/tools/lib64/deep")
    shutil.rmtree(source)
    return (work / "the stage/opt/tools").rename(work / "moved")


@pytest.fixture(scope="module")
def from_clone(work, clone):
    make(clone, "install", f"PREFIX={work}/prefix")
    return work / "prefix"


@pytest.fixture(params=["from_package", "from_archive", "from_clone"])
def prefix(request):
    return request.getfixturevalue(request.param)


def library_in(prefix):
    return next(prefix.rglob("libselfprof.so"))


def samples_under(prefix, folder, function):
    text = run([prefix / "bin/selfprof", "export", "--format", "folded", "--value", "samples", folder]).stdout
    return sum(int(line.rsplit(" ", 1)[1]) for line in text.splitlines() if function in line)


def test_record_profiles_sqlite3(prefix, tmp_path):
    done = run([prefix / "bin/selfprof", "record", "--", need("sqlite3"), ":memory:", QUERY], cwd=tmp_path)
    assert ANSWER in done.stdout and "sqlite3VdbeExec" in done.stdout + done.stderr
    assert samples_under(prefix, next(tmp_path.glob("selfprof-*/")), "sqlite3_step") > 10


def test_a_bare_preload_profiles_sqlite3_and_finds_the_command_to_seal_it(prefix, tmp_path):
    done = run([need("sqlite3"), ":memory:", QUERY], env={"LD_PRELOAD": library_in(prefix)}, cwd=tmp_path)
    assert (done.stdout, done.stderr) == (ANSWER, "")
    [dump] = tmp_path.glob("selfprof-sqlite3-*/*.sprof")
    assert samples_under(prefix, dump.parent, "sqlite3_step") > 10
    assert '"sealed": true' in run([prefix / "bin/selfprof", "info", "--json", dump]).stdout


def test_an_api_example_builds_through_pkg_config(prefix, tmp_path):
    folder = library_in(prefix).parent
    flags = run("pkg-config --cflags --libs selfprof".split(), env={"PKG_CONFIG_PATH": folder / "pkgconfig"})
    run(["cc", prefix / "share/doc/selfprof/examples/overflow_limit.c", *flags.stdout.split()], cwd=tmp_path)
    assert "[libselfprof.so.0]" in run(["readelf", "-d", tmp_path / "a.out"]).stdout
    # The package relies on the loader's own path.
    search = {"LD_LIBRARY_PATH": folder if prefix.name == "usr" else ""}
    need_perf()
    assert run([tmp_path / "a.out"], env=search).stdout.startswith("3 overflows")


def test_the_package_depends_on_all_that_it_links_or_loads(package, from_package):
    fields = run(["dpkg-deb", "--field", package, "Depends", "Recommends"]).stdout
    named = set(re.findall(r"(?:: |, )([^ ,\n]+)", fields))
    binaries = (from_package / "bin/selfprof").read_bytes() + library_in(from_package).read_bytes()
    sonames = {name.decode() for name in re.findall(rb"\0(lib[-\w.]+\.so\.\d+)(?=\0)", binaries)}
    assert {"libc.so.6", "libpfm.so.4"} <= sonames
    for soname in sonames - {"libselfprof.so.0"}:
        owners = run(["dpkg-query", "--search", f"*/{soname}"]).stdout
        assert named & set(re.findall(r"^[^:]+", owners, re.M)), f"{soname} is not in {named}"
    assert str(package.parent.parent).encode() not in binaries


def test_uninstall_removes_what_install_put_there_and_nothing_else(clone, from_clone, tmp_path):
    (tmp_path / "usr/local/bin").mkdir(parents=True)
    (tmp_path / "usr/local/bin/other").touch()
    make(clone, "install", f"DESTDIR={tmp_path}")
    assert {"usr/local/lib/libselfprof.so.0", "usr/local/share/man/man1/selfprof-record.1",
            "usr/local/share/bash-completion/completions/selfprof"} < set(files_in(tmp_path))
    make(clone, "uninstall", f"DESTDIR={tmp_path}")
    assert files_in(tmp_path) == ["usr/local/bin/other"] and not list(tmp_path.rglob("*selfprof*"))


def test_the_library_alone_in_a_bare_root_records(from_clone, tmp_path):
    """The root has sqlite3, the libraries that it needs, and ours: no /proc, libunwind or command."""
    enter = ["chroot"] if os.getuid() == 0 else [need("unshare"), "--map-root-user", need("chroot")]
    if run([*enter, "/", "true"], check=False).returncode != 0:
        pytest.skip("this user cannot change root")
    programs = [need("sqlite3"), need("env")]
    for path in {*programs, *re.findall(r"(/\S+) \(0x", run(["ldd", *programs]).stdout)}:
        (tmp_path / path[1:]).parent.mkdir(parents=True, exist_ok=True)
        shutil.copy(path, tmp_path / path[1:])
    shutil.copy(library_in(from_clone), tmp_path)
    done = run([*enter, tmp_path, programs[1], "LD_PRELOAD=/libselfprof.so", programs[0], ":memory:", QUERY])
    assert done.stdout == ANSWER
    assert samples_under(from_clone, next(tmp_path.glob("selfprof-sqlite3-*")), "sqlite3_step") > 10
