"""The Python interpreters that are installed, and stacks with their lines."""
import functools
import json
import shutil
import subprocess
from collections import Counter
from pathlib import Path

import pytest

from harness import BUILD, ROOT, preload, run, selfprof

SYSTEM = "system"
VERSIONS = [SYSTEM, "3.10", "3.11", "3.12", "3.13", "3.13t", "3.14", "3.14t", "3.15", "3.15t"]
SCRIPTS = ROOT / "test/programs/python"
each_python = pytest.mark.parametrize("version", VERSIONS)


@functools.cache
def _find(version):
    if version == SYSTEM:
        return Path("/usr/bin/python3")
    for path in BUILD / f"pythons/{version}/bin/python", shutil.which(f"python{version}"):
        # A version manager leaves a stub for each version, whether or not it will run.
        if path and Path(path).exists():
            done = subprocess.run([path, "-c", "import sys; print(sys.executable)"], capture_output=True,
                                  text=True)
            if done.returncode == 0:
                return Path(done.stdout.strip())
    return None


def python(version):
    return _find(version) or pytest.skip(f"Python {version} is not installed; see `make pythons`")


@functools.cache
def config(version, name):
    question = f"import sysconfig; print(sysconfig.get_config_var('{name}'))"
    return run([python(version), "-c", question]).stdout.strip()


def minor(version):
    return int(config(version, "py_version_short").split(".")[1])


def record_script(version, folder, script, /, *arguments, check=True, **settings):
    return run([python(version), "-B", SCRIPTS / script, *arguments], env=preload(folder, **settings),
               check=check)


def script_stacks(*arguments):
    """{(marker or "", ((function, file, line), ...)): samples}, of interpreted frames, outermost first."""
    export = json.loads(selfprof("export", "--format", "json", *arguments).stdout)
    known = []
    for stack in export["stacks"]:
        marker, frames = ("", ()) if stack["caller"] is None else known[stack["caller"]]
        frame = export["locations"][stack["location"]]["frames"][0]
        function = export["functions"][frame["function"]]
        if function["kind"] == "interpreted":
            frames += ((function["name"].rpartition(" (")[0], frame["file"], frame["line"]),)
        known.append((function["name"] if function["kind"] == "root" else marker, frames))
    return Counter(known[sample["stack"]] for sample in export["samples"])
