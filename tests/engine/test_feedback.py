"""The real engine on a fake clock."""

import json
import shutil
from contextlib import asynccontextmanager

import anyio
import pytest

from skillmemd.durations import DAY, HOUR
from skillmemd.wiring import running_daemon
from tests.support.evidence import NOW
from tests.support.waiting import wait_for

pytestmark = [pytest.mark.anyio, pytest.mark.in_process]


class World:
    def __init__(self, home):
        self.home, self.now = home, NOW
        (home.path / ".claude").mkdir()
        for name in ("one", "two", "three"):
            home.add_skill(name, into=home.paths.library)
        home.configure({"memory.working_memory_max": 1})
        home.setup()
        home.stop()
        (home.paths.memory / "implicit.json").unlink(missing_ok=True)

    @asynccontextmanager
    async def running(self):
        async with running_daemon(self.home.paths, lambda: self.now) as self.daemon:
            yield

    async def after(self, seconds):
        self.now += seconds
        await self.daemon.timers.tick()

    async def use(self, ref, times=1):
        skill = self.daemon.catalog.current.skills[ref]
        await self.daemon.recorder.record(
            [self.daemon.recorder.new_event(skill, "invoke", method="emit") for _ in range(times)]
        )

    async def call(self, op, **arguments):
        return await self.daemon.dispatcher.answer(op, json.dumps(arguments).encode())

    def member(self):
        return self.daemon.ranking.board(None).members[0]

    def logged(self):
        signals = self.daemon.ledger.signals
        return sorted((key, s.fields["rule"]) for key, some in signals.items() for s in some)


@pytest.fixture
def world(home):
    return World(home)


async def test_a_rule_is_logged_once_while_it_holds_and_again_when_it_returns(world):
    once = [("one", "frequent-use-positive")]
    async with world.running():
        for _ in range(10):
            await world.use("one", 5)
            await world.after(DAY)
        assert world.logged() == once
    async with world.running():
        await world.after(HOUR)
        assert world.logged() == once
    (world.home.paths.memory / "implicit.json").write_text("{ torn")
    async with world.running():
        await world.after(HOUR)
        assert world.logged() == once
        explained = await world.call("explain", skill="one")
        assert "frequent-use-positive" in explained.evidence["feedback"]
        await world.after(8 * DAY)
        await world.use("one", 5)
        await world.after(HOUR)
        assert world.logged() == once * 2


async def test_only_a_skill_that_was_visible_is_blamed_for_going_unused(world):
    async with world.running():
        shown = world.member()
        await world.after(29 * DAY)
        assert world.logged() == []
    async with world.running():
        await world.after(2 * DAY)
        assert world.logged() == [(shown, "never-accessed-negative")]
        assert world.member() != shown, "its slot goes to a skill that has had no chance yet"


def test_a_skill_that_setup_hides_at_once_was_never_visible(home):
    home.configure({"memory.enabled": False, "memory.working_memory_max": 2})
    for name in "abcdef":
        home.add_skill(name)
    home.setup()
    members = home.call("working_set")
    home.stop()
    shown = json.loads((home.paths.memory / "implicit.json").read_text())["visible_since"]
    assert sorted(shown) == sorted(members)


async def test_neglect_on_one_machine_gives_the_same_score_on_another(world, make_home, tmp_path):
    other, path = World(make_home()), str(tmp_path / "export.jsonl")
    async with world.running():
        shown = world.member()
        world.now += 31 * DAY
        await world.call("export", path=path)
        rows = world.daemon.ranking.board(None).rows
    other.now = world.now
    async with other.running():
        await other.call("import", path=path)
        assert other.daemon.ranking.board(None).rows == rows
        await other.after(31 * DAY)
        assert other.logged().count((shown, "never-accessed-negative")) == 1
        await other.use(shown)
        assert other.daemon.ranking.evidence().inferences(shown) == []


async def test_rapid_removal_is_the_users_doing_and_never_our_rotation(world):
    async with world.running():
        rotated = world.member()
        second, third = sorted({"one", "two", "three"} - {rotated})
        await world.use(second)
        await world.after(60)
        assert not (world.home.path / ".claude/skills" / rotated).exists()
        await world.after(60)
        assert world.logged() == []
        await world.call("block", skills=(second, third))
        await world.after(60)
        assert world.logged() == [(second, "rapid-removal-negative")]
        await world.after(2 * HOUR)
        await world.call("block", skill=rotated)
        assert world.logged() == [(second, "rapid-removal-negative")]


async def test_deleting_our_link_or_the_skill_within_the_hour_is_a_rapid_removal(world):
    async with world.running():
        unlinked = world.member()
        (world.home.path / ".claude/skills" / unlinked).unlink()
        await world.after(60)
        await anyio.to_thread.run_sync(wait_for, lambda: world.daemon.ledger.signals.get(unlinked))
        deleted = min({"one", "two", "three"} - {unlinked})
        await world.use(deleted)
        await world.after(60)
        shutil.rmtree(world.home.paths.library / deleted)
        await world.daemon.catalog.refresh()
        await world.after(60)
        assert world.logged() == [
            (ref, "rapid-removal-negative") for ref in sorted((unlinked, deleted))
        ]


def test_turning_an_agent_off_removes_none_of_its_skills(home):
    home.add_skill("one")
    home.start().configure({"agents.claude.enabled": False})
    assert (home.call("skills"), home.call("feedback")) == ([], [])


async def test_nothing_is_inferred_when_the_config_says_so(world):
    world.home.configure({"memory.implicit_feedback": False})
    async with world.running():
        await world.use("one", 5)
        await world.after(HOUR)
        await world.after(40 * DAY)
        assert world.logged() == []
