"""Chromium starts, though its sandbox will not bear the thread that `wall` and counters add."""
import os

import pytest

from browser import OFFLINE
from harness import folded, milliseconds, need, preload, run, selfprof


@pytest.mark.parametrize("settings", [{"events": "wall"},
                                      {"counters": "page-faults", "counter_interval": "100ms"}],
                         ids=["wall", "counters"])
def test_chromium_shows_a_page_and_the_report_says_what_is_missing(settings, tmp_path):
    (tmp_path / "page.html").write_text("<script>document.write(6 * 7)</script>")
    done = run([need("chromium"), *OFFLINE, *(["--no-sandbox"] if os.geteuid() == 0 else []),
                f"--user-data-dir={tmp_path}/user", "--dump-dom", f"file://{tmp_path}/page.html"],
               env=preload(tmp_path / "run", **settings))
    assert "42" in done.stdout
    assert "counts its own threads" in " ".join(selfprof("report", tmp_path / "run").stdout.split())
    assert milliseconds(folded("--event", "task-clock", tmp_path / "run")) > 50
