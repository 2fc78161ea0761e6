"""Workloads, as in workloads.py, that spend their time in Debian's hand-written assembly, on one thread."""
import random
import subprocess
from pathlib import Path

from workloads import Missing, find

PROGRAMS = Path(__file__).resolve().parents[1] / "programs"


def build(folder, name, library, package):
    compiler, program = find("gcc"), Path(folder) / name
    if not subprocess.check_output([compiler, f"-print-file-name=lib{library}.so"]).startswith(b"/"):
        raise Missing(f"{package} is not installed")
    subprocess.run([compiler, "-O2", "-g", PROGRAMS / f"{name}.c", "-o", program, f"-l{library}"], check=True)
    return str(program)


def gmp(folder, scale=1):
    return [build(folder, "uses_gmp", "gmp", "libgmp-dev"), str(int(6000 * scale))]


def openblas(folder, scale=1):
    return [build(folder, "uses_openblas", "openblas", "libopenblas-serial-dev"), str(int(5000 * scale))]


def aes_gcm(folder, scale=1):
    return [build(folder, "uses_aes_gcm", "crypto", "libssl-dev"), str(int(400_000 * scale))]


def x264(folder, scale=1):
    """A noisy texture that drifts, so that there is motion to search for."""
    program, width, height, dice = find("x264"), 320, 240, random.Random(1)
    row = bytes(96 + x // 16 % 5 * 20 + dice.randrange(12) for x in range(2 * width * height))
    video = Path(folder) / "video.yuv"
    with video.open("wb") as file:
        for frame in range(int(200 * scale)):
            start = frame * (width + 3) % (width * height // 2)
            file.write(row[start:start + width * height * 3 // 2])
    return [program, "--quiet", "--no-progress", "--threads", "1", "--preset", "slow", "--input-res",
            f"{width}x{height}", "-o", str(Path(folder) / "video.264"), str(video)]


ALL = {"GMP": gmp, "OpenBLAS": openblas, "AES-GCM": aes_gcm, "x264": x264}
