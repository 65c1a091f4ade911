"""A made-up user."""

import random
import shutil
import subprocess
import time
from pathlib import Path

from skillmemd.model import Project
from tests.support.evidence import used, write_history

CHROMIUM = next(
    filter(None, map(shutil.which, ("chromium", "chromium-browser", "google-chrome"))), None
)
_TOPICS = "api docker sql react release log schema css queue cache auth deploy docs"
_JOBS = "review testing debugging migration audit"


def populate(home):
    """65 skills and ten weeks of sessions in three projects, with the daemon running."""
    rng, now = random.Random(3), time.time()
    names = [f"{topic}-{job}" for topic in _TOPICS.split() for job in _JOBS.split()]
    rng.shuffle(names)
    for name in names:
        home.add_skill(name, f"Helps with {name}. " + "More about when. " * rng.randint(4, 30))
    (home.path / ".codex").mkdir()
    habits = {}
    for place in ("shop", "billing", "blog"):
        habits[f"example.com/team/{place}"] = names[:2] + rng.sample(names[2:40], 18)
    events = []
    for day in range(70):
        for number in range(rng.randint(0, 1) if day % 7 in (4, 5) else rng.randint(2, 6)):
            (place,) = rng.choices(list(habits), (5, 3, 1))
            agent = rng.choice(("claude", "claude", "codex"))
            common = {
                "at": Project(place, place, place),
                "session": f"{day}-{number}",
                "agent": agent,
                "now": now,
            }
            weights = [1 / rank**1.2 for rank in range(1, 21)]
            for step, name in enumerate(rng.choices(habits[place], weights, k=rng.randint(1, 4))):
                age = day + number / 24 + step / 500
                events += used(name, age, **common)
                if name in habits[place][8:]:
                    for offered in (name, *rng.sample(names[20:], rng.randint(0, 2))):
                        events += used(offered, age + 1e-4, kind="suggest", **common)
    write_history(home, events)
    home.setup()
    return events


def chromium(page, profile, *options):
    """What headless Chromium prints for a local page."""
    flags = ("--headless", "--no-sandbox", "--disable-gpu", "--disable-background-networking")
    command = [CHROMIUM, *flags, f"--user-data-dir={profile}", *options, Path(page).as_uri()]
    environment = {"HOME": str(profile), "PATH": "/usr/bin:/bin"}
    return subprocess.run(
        command, env=environment, capture_output=True, text=True, check=True
    ).stdout
