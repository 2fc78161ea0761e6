"""Runs hosts under qemu-user with the cross-compiled library, and reads their dumps with the native command.

The emulator has no perf events, so every sample here comes from the CPU timer.
"""
import re

import pytest

import hostrun
from accounting import summary, whole_share
from harness import BUILD, ROOT, folded, need, preload, run

SYSTEM = "/usr/aarch64-linux-gnu"
LIBRARY = BUILD / "aarch64/libselfprof.so"
SIGNED = "-mbranch-protection=standard"
SOURCES = hostrun.hosts("aarch64") | {path.stem: path for path in sorted((ROOT / "test/aarch64").glob("*.c"))}

# By what a host's source has in it.
CANNOT_RUN = {
    r"seccomp|filters\.h": "the emulator refuses seccomp filters",
    r"\b(f?exec[lv]p?e?|posix_spawnp?|system|popen)\(": "the emulator cannot exec an emulated program",
    r"RLIMIT_AS": "the emulator ignores limits on address space",
    r"/proc/self/task": "the emulator has a thread of its own",
    r"mq_notify": "the emulator dies when the child of a process with threads starts one",
    r"setitimer|si_errno": "the emulator holds signals out of sigpending's sight, and clears si_errno",
    r"sig <= SIGRTMAX": "the emulator dies of some signals that its program handles",
}


def compare(name, folder, flags=(SIGNED,), cpu="max,pauth-impdef=on", **settings):
    """Checks that the host behaves as it does bare, and has the profile that it expects."""
    source, profile = SOURCES[name], folder / "run"
    host = hostrun.build(source, folder, "aarch64-linux-gnu-", flags)
    # With the search path, the dump names libraries where the native command can find them.
    emulator = [need("qemu-aarch64"), "-cpu", cpu, "-L", SYSTEM, "-E", f"LD_LIBRARY_PATH={SYSTEM}/lib"]
    env = hostrun.environment(source)
    bare = run([*emulator, host], cwd=folder, env=env, check=False)
    assert bare.returncode != hostrun.REQUIRE_FAILED, f"the host fails on its own: {bare.stdout}"
    for variable, value in (preload(profile, **settings) | {"LD_PRELOAD": LIBRARY}).items():
        emulator += ["-E", f"{variable}={value}"]
    profiled = run([*emulator, host], cwd=folder, env=env, check=False)
    assert (profiled.stdout, profiled.returncode) == (bare.stdout, bare.returncode), profiled.stderr
    hostrun.check_profile(source, profile, slack=0.25, ticks=True)
    return profile


@pytest.mark.parametrize("name", SOURCES)
def test_a_host_is_unharmed_and_rightly_profiled(name, tmp_path):
    for pattern, reason in CANNOT_RUN.items():
        if re.search(pattern, SOURCES[name].read_text()):
            pytest.skip(reason)
    compare(name, tmp_path)


@pytest.mark.parametrize("flags, cpu, unwind", [
    ([], "cortex-a53", "auto"),
    ([SIGNED], "cortex-a53", "auto"),
    (["-O0", SIGNED], "max,pauth-impdef=on", "auto"),
    ([], "cortex-a53", "libunwind"),
    ([SIGNED], "max,pauth-impdef=on", "libunwind"),
], ids=["plain", "signing-ignored", "unoptimised", "libunwind-plain", "libunwind-signed"])
def test_stacks_are_whole_without_frame_pointers(flags, cpu, unwind, tmp_path):
    profile = compare("odd_frames", tmp_path, flags, cpu, unwind=unwind)
    assert whole_share(folded(profile)) >= 0.98
    read = summary(profile)
    assert [process["machine"] for process in read["processes"]] == [183]  # EM_AARCH64
    assert [event["source"] for event in read["events"]] == ["timer"]


def test_frame_pointers_alone_pass_signed_return_addresses(tmp_path):
    compare("split", tmp_path, [SIGNED, "-fno-omit-frame-pointer"], unwind="fp")
