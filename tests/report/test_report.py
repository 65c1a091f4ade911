import html
import json
import os
import re

import pytest

from skillmemd.core.sightings import is_use
from tests.support.home import Refused
from tests.support.sample_history import CHROMIUM, chromium, populate

pytestmark = pytest.mark.in_process

HOSTILE = '"><img src=x onerror=alert(1)><script>alert(2)'
# The page allows no script, so a frame around it does the measuring.
PROBE = """<iframe src="report.html" style="width:{width}px;height:800px;border:0"></iframe>
<script>onload = () => {{
  const page = frames[0].document, all = (query) => [...page.querySelectorAll(query)];
  all("details").forEach((fold) => fold.open = true);
  const grey = (part) => +getComputedStyle(page.body)[part].match(/\\d+/)[0];
  const measured = {{
    overflow: page.documentElement.scrollWidth - page.documentElement.clientWidth,
    headings: all("h2").map((heading) => heading.textContent),
    text: page.body.innerText,
    foreign: all("script, img, link, iframe, [src], [href], [onerror]").length,
    requests: frames[0].performance.getEntriesByType("resource").length,
    dots: all(".scatter i").length,
    drawn: all(".columns i, .track i").filter((i) => i.offsetHeight && i.offsetWidth).length,
    contrast: grey("backgroundColor") - grey("color"),
  }};
  document.body.innerHTML = "<pre></pre>";
  document.body.firstChild.textContent = JSON.stringify(measured);
}}</script>"""


def test_the_figures_add_up(home):
    events = populate(home)
    uses = [event for event in events if is_use(event)]
    report = home.json("report")
    assert report["uses"] == report["replay"]["uses"] == len(uses)
    for part in ("days", "projects", "agents", "skills"):
        assert sum(item["uses"] for item in report[part]) == len(uses), part
    installed = {skill["skill_ref"] for skill in report["skills"]}
    assert set(report["never_used"]) == installed - {use.skill_ref for use in uses}
    assert (
        report["suggestions"]["made"]
        == len(events) - len(uses)
        > report["suggestions"]["taken"]
        > 0
    )
    claude = report["listings"]["claude"]
    assert claude["saved"] == claude["listing_size_without"] - claude["listing_size"] > 0
    summary = home.ctl("report").stdout
    assert f"{claude['saved']:,}" in summary and len(summary.splitlines()) < 12


@pytest.mark.real_daemon
def test_an_empty_home_and_a_path_that_cannot_be_written(home):
    assert "Wrote page.html" in home.start().ctl("report", "--html", "page.html").stdout
    page = home.path / "page.html"
    assert "No uses in the last 90 days" in page.read_text()
    assert page.stat().st_mode & 0o077 == 0
    assert home.json("report", "--html", "page.html")["uses"] == 0
    assert "Cannot write" in home.ctl("report", "--html", "no/such/page.html", status=1).stderr


def test_the_socket_writes_the_page_too(home):
    home.add_skill("review")
    home.start().call("emit", skill="review")
    assert home.call("report", html=home.path / "page.html")["uses"] == 1
    assert "review" in (home.path / "page.html").read_text()
    os.mkfifo(home.path / "pipe")
    for path, cause in ((home.path / "pipe", "not a file"), ("page.html", "no absolute path")):
        with pytest.raises(Refused, match=cause):
            home.call("report", html=path)


@pytest.mark.skipif(not CHROMIUM, reason="Chromium is not installed")
def test_the_page_in_a_browser_light_and_dark_wide_and_narrow(home):
    home.add_skill(HOSTILE, HOSTILE)
    home.add_skill("unbroken" * 20, "x")
    populate(home)
    home.call("emit", skill=HOSTILE, agent=HOSTILE, dir=home.add_project(HOSTILE))
    home.ctl("report", "--html", "report.html")
    probe = home.path / "probe.html"
    for width, dark in ((1100, False), (340, True)):
        probe.write_text(PROBE.format(width=width))
        scheme = f"--blink-settings=preferredColorScheme={0 if dark else 1}"
        options = ("--allow-file-access-from-files", scheme, "--dump-dom")
        dom = chromium(probe, home.root / "browser", *options)
        page = json.loads(html.unescape(re.search("<pre>(.*)</pre>", dom, re.DOTALL)[1]))
        assert (page["overflow"], page["foreign"], page["requests"]) == (0, 0, 0)
        assert page["contrast"] < -150 if dark else page["contrast"] > 150
        assert page["text"].count(HOSTILE) >= 3
        assert page["dots"] == 67 and page["drawn"] > 50
        assert {"Uses over time", "Replay", "Never used", "Skills by agent"} < {*page["headings"]}
