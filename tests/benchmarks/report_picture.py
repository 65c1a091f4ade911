"""`python -m tests.benchmarks.report_picture` redraws docs/report.png from one real history."""

import tempfile
from pathlib import Path

from skillmemd.durations import DAY
from tests.benchmarks.bench_routing import MODEL
from tests.benchmarks.session_replay import Replay
from tests.support.reference import SHARED
from tests.support.sample_history import chromium

PICTURE = Path(__file__).parents[2] / "docs/report.png"


class Drawn(Replay):
    def _set_clock(self, now):
        """Begins in the past, so that the history does not end in the future."""
        super()._set_clock(now - 100 * DAY)
        self._now = now

    def _one_person(self, turns):
        super()._one_person(turns)
        home, page = self._home, self._home.path / "report.html"
        home.ctl("report", "--html", page, cwd=self._project)
        page.write_text(page.read_text().replace(str(self._project), "~/code-insights"))
        options = (f"--screenshot={PICTURE}", "--window-size=1000,834", "--hide-scrollbars")
        chromium(page, home.root / "browser", *options)


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as vectors:
        Drawn(SHARED / "sessions/dev-b.json.gz", 0, MODEL, vectors)
