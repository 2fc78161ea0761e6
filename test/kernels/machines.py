"""The other systems: where each comes from, and how it is started. None has a network."""
import functools
import os
import platform
import re
import shutil
from dataclasses import dataclass

import pytest

from guest import Guest, compiler_prefix
from harness import BUILD, LIBRARY, ROOT, need, run

STORE = BUILD / "kernels"
DEBIAN_NAMES = {"x86_64": "amd64", "aarch64": "arm64"}
# The release that the guests' C library comes from.
USERLAND = "bookworm"
GUEST_PACKAGES = ["busybox", "libc6", "libgcc-s1", "libstdc++6", "libunwind8", "liblzma5"]

# Debian's kernels refuse perf events to users. 2 is the default of Linux itself, and 8 MB is its limit on
# locked memory since 5.16. The limit on the rate of samples is kept from sinking, as it does where interrupts
# are slow. The queue of signals is that of a machine with more memory.
INIT = """#!/bin/busybox sh
/bin/busybox --install -s /usr/bin
for name in sh true false echo cat grep sleep; do [ -e /bin/$name ] || ln -s busybox /bin/$name; done
mount -t proc proc /proc; mount -t sysfs sysfs /sys; mount -t devtmpfs dev /dev; mount -t tmpfs tmp /tmp
mkdir /dev/shm; mount -t tmpfs shm /dev/shm
echo 2 >/proc/sys/kernel/perf_event_paranoid
echo 0 >/proc/sys/kernel/perf_cpu_time_max_percent
ulimit -l 8192; ulimit -Hn 524288; ulimit -i 32768
exec /agent
"""


@functools.cache
def try_unpack(name, suite, cpu, packages, only):
    """Returns why it failed, or None."""
    folder = STORE / name
    if not (folder / "unpacked").exists():
        shutil.rmtree(folder, ignore_errors=True)
        done = run(["sh", ROOT / "scripts/unpack.sh", "-s", suite, "-o", only, folder, DEBIAN_NAMES[cpu],
                    *packages], check=False, timeout=900)
        if done.returncode != 0:
            return done.stderr.strip().split("\n")[-1]
        (folder / "unpacked").touch()
    return None


def unpack(name, suite, cpu, packages, only="*"):
    need("apt-get")
    if failure := try_unpack(name, suite, cpu, tuple(packages), only):
        pytest.skip(f"{name} could not be fetched from Debian's {suite}: {failure}")
    return STORE / name


def build_agent(folder, prefix):
    run([need(prefix + "gcc"), "-O2", "-D_GNU_SOURCE", ROOT / "test/kernels/agent.c", "-o", folder / "agent"])
    return folder / "agent"


@dataclass(frozen=True)
class Qemu:
    """Time in the guest is a count of instructions, so the load of the real machine changes nothing in it."""
    release: str
    suite: str
    cpu: str
    flavour: str = "cloud-{}"
    model: str = ""
    cores: int = 1
    two_pmus: bool = False

    def make_root(self, folder, prefix):
        root = folder / "root"
        packages = unpack(f"root-{USERLAND}-{self.cpu}", USERLAND, self.cpu, GUEST_PACKAGES)
        shutil.copytree(packages, root, symlinks=True, ignore=shutil.ignore_patterns("share", "gconv"))
        for name in "proc", "sys", "dev", "tmp", "usr/bin", "opt":
            (root / name).mkdir(parents=True, exist_ok=True)
        library = BUILD / self.cpu / LIBRARY.name if prefix else LIBRARY
        if not library.exists():
            pytest.skip(f"the library was not built for {self.cpu}")
        shutil.copy(library, root / "opt")
        (root / "opt" / f"{LIBRARY.name}.0").symlink_to(LIBRARY.name)
        build_agent(root, prefix)
        (root / "init").write_text(INIT)
        (root / "init").chmod(0o755)
        run(["sh", "-c", f"find . | {need('cpio')} --quiet -o -H newc -R 0:0 >../initrd"], cwd=root)
        return root

    def with_two_pmus(self, emulator, folder):
        """The machine's own device tree, but with a PMU for each core, as with big and little cores."""
        run([*emulator, "-machine", f"dumpdtb={folder}/one.dtb"])
        tree = run([need("dtc"), "-q", "-O", "dts", folder / "one.dtb"]).stdout
        tree, found = re.subn(r"\n\tpmu \{.*?\};", "", tree, flags=re.S)
        assert found == 1
        tree += """
            &{/intc@8000000} {
                #interrupt-cells = <4>;
                ppi-partitions {
                    little: interrupt-partition-0 { affinity = <&{/cpus/cpu@0}>; };
                    big: interrupt-partition-1 { affinity = <&{/cpus/cpu@1}>; };
                };
            };
            / {
                pmu-little { compatible = "arm,cortex-a53-pmu"; interrupts = <1 7 4 &little>; };
                pmu-big { compatible = "arm,cortex-a57-pmu"; interrupts = <1 7 4 &big>; };
            };"""
        # Every other interrupt gets a fourth cell too, which names no partition.
        tree = re.sub(r"interrupts = <((?:0x\w+ ?)+)>",
                      lambda m: "interrupts = <" + re.sub(r"(\w+ \w+ \w+)", r"\1 0", m[1]) + ">", tree)
        run([need("dtc"), "-q", "-O", "dtb", "-o", folder / "two.dtb"], stdin_text=tree)
        return ["-dtb", folder / "two.dtb"]

    def start(self, folder):
        prefix = compiler_prefix(self.cpu)
        arm = self.cpu == "aarch64"
        emulator = [need(f"qemu-system-{self.cpu}"), "-nodefaults", "-nic", "none", "-display", "none",
                    "-m", "1024", "-machine", "virt,gic-version=3" if arm else "pc", "-smp", self.cores,
                    "-cpu", self.model or ("cortex-a57" if arm else "Nehalem")]
        flavour = self.flavour.format(DEBIAN_NAMES[self.cpu])
        boot = unpack(f"linux-{self.release}-{flavour}", self.suite, self.cpu,
                      [f"linux-image-{flavour}/depends"], "./boot/vmlinuz*")
        root = self.make_root(folder, prefix)
        if self.two_pmus:
            emulator += self.with_two_pmus(emulator, folder)
        console = "ttyAMA0" if arm else "ttyS0"
        command_line = f"console={console} loglevel=1 panic=-1 cryptomgr.notests mitigations=off"
        guest = Guest([*emulator, "-icount", "shift=2,sleep=off", "-no-reboot",
                       "-chardev", "stdio,id=agent,signal=off", "-serial", "chardev:agent",
                       "-kernel", next(boot.glob("boot/vmlinuz*")), "-initrd", folder / "initrd",
                       "-append", command_line], folder / "log", self.cpu, f"/opt/{LIBRARY.name}", root)
        if failure := guest.wait_until_ready():
            pytest.fail(f"Linux {self.release} did not start: {failure}")
        assert guest.shell("uname -r").startswith(f"{self.release}.".encode())
        return guest


@dataclass(frozen=True)
class Gvisor:
    """It sees this machine's files, and what it writes stays in its own memory. Its time is the real
    machine's, and its system calls are slow."""
    suite: str
    platform: str
    cpu: str = platform.machine()

    def start(self, folder):
        files = unpack(f"gvisor-{self.suite}", self.suite, self.cpu, ["runsc"], "./usr/bin/runsc")
        guest = Guest([files / "usr/bin/runsc", f"--root={folder}/state", "--network=none",
                       "--ignore-cgroups", f"--platform={self.platform}",
                       *(["--rootless"] if os.geteuid() else []), "do", build_agent(folder, "")],
                      folder / "log", self.cpu, LIBRARY, time_limit=400)
        if failure := guest.wait_until_ready():
            pytest.skip(f"gVisor does not run here: {failure}")
        return guest


MACHINES = {
    "5.10-x86_64": Qemu("5.10", "bullseye", "x86_64"),
    "6.12-x86_64": Qemu("6.12", "trixie", "x86_64"),
    "5.10-aarch64": Qemu("5.10", "bullseye", "aarch64"),
    "6.1-aarch64": Qemu("6.1", "bookworm", "aarch64"),
    "6.12-aarch64-16k": Qemu("6.12", "trixie", "aarch64", "{}-16k", "max,pauth-impdef=on"),
    "6.1-two-pmus": Qemu("6.1", "bookworm", "aarch64", cores=2, two_pmus=True),
    "6.12-two-pmus": Qemu("6.12", "trixie", "aarch64", cores=2, two_pmus=True),
    "gvisor-2022": Gvisor("bookworm", "ptrace"),
    "gvisor-2024": Gvisor("trixie", "systrap"),
}
