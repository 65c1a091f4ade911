"""A start that edits one agent's settings redoes no more than that, and misses nobody's save."""

import json
import random

import pytest

from skillmemd.engine.agent_views import AgentViews
from skillmemd.inject import editing, ownership
from skillmemd.inject.launch import launch_for
from skillmemd.inject.manifest import load_manifest
from skillmemd.inject.views import View, take_views
from tests.agents.test_several_folders import setup as connect
from tests.inject.live import described_in
from tests.inject.test_links_alone import FOLDERS, shown, visit

pytestmark = pytest.mark.in_process


@pytest.fixture
def following(live, scene):
    """Gemini CLI has the six, and turns off those outside the open projects' sets."""
    scene.add("mine")
    return live(".gemini/skills", agents__gemini__settings="follow")


def once_before(monkeypatch, owner, name, act):
    """Gives a list that is empty once `act` has run."""
    due, work = [act], getattr(owner, name)

    def acting(*arguments):
        if due:
            due.pop()()
        return work(*arguments)

    monkeypatch.setattr(owner, name, acting)
    return due


def test_only_the_skills_whose_switches_change_are_looked_at(following, scene, monkeypatch):
    visit(following, following.one, "gemini")
    asked, standing = set(), View.standing
    monkeypatch.setattr(View, "standing", lambda *a: asked.add(a[1].ref) or standing(*a))
    unsettled = once_before(monkeypatch, ownership, "follow_saves", lambda: None)
    for project, members in ((following.two, set("cd")), (following.one, set("ab"))) * 2:
        said = following.begin("s", project, "gemini")["additionalContext"]
        assert described_in(said) == members
        following.end("s", "gemini")
        following.home.call("focus", dir=project)
        assert scene.disabled() == set("abcdef") - members
    assert asked == set("abcd") and unsettled
    claims = load_manifest(following.home.paths).settings[str(scene.gemini)].claims
    assert {claim.value for claim in claims if claim.purpose == "hiding"} == scene.disabled()


def test_a_name_that_the_user_takes_out_as_a_session_starts_stays_out(
    following, scene, monkeypatch
):
    def take_out():
        scene.edit(lambda data: data["skills"]["disabled"].remove("f"), scene.gemini)

    due = once_before(monkeypatch, AgentViews, "hold_settings", take_out)
    visit(following, following.two, "gemini")
    assert not due and scene.disabled() == set("abe")


def test_after_a_save_that_overtook_ours_the_next_start_asks_whose_each_entry_is(
    following, scene, monkeypatch
):
    def save():
        scene.gemini.write_text(scene.gemini.read_text().replace("{", '{"theme": "dark",', 1))

    due = once_before(monkeypatch, editing, "replace_if_unchanged", save)
    unsettled = once_before(monkeypatch, ownership, "follow_saves", lambda: None)
    for project in (following.two, following.one):
        visit(following, project, "gemini")
    assert not due and not unsettled
    assert '"dark"' in scene.gemini.read_text() and scene.disabled() == set("cdef")


@pytest.mark.parametrize("written", ["by rename", "in place"])
def test_a_name_that_the_user_takes_out_just_after_our_write_stays_out(
    following, scene, monkeypatch, written
):
    if written == "in place":
        (scene.home.path / "dotfile").hardlink_to(scene.gemini)
    visit(following, following.one, "gemini")
    due, write = ["f"], editing.replace_if_unchanged

    def write_and_be_edited(*arguments):
        done = write(*arguments)
        if due:
            data = json.loads(scene.gemini.read_text())
            data["skills"]["disabled"].remove(due.pop())
            scene.gemini.write_text(json.dumps(data))
        return done

    monkeypatch.setattr(editing, "replace_if_unchanged", write_and_be_edited)
    for project in (following.two, following.one):
        visit(following, project, "gemini")
    assert not due and scene.disabled() == set("cde")


@pytest.fixture
def one_file(live, scene):
    """Two folders of Gemini CLI share their settings, and only the second follows the project."""
    scene.add("mine")
    scene.install(".gemini", "work/.gemini")
    scene.gemini.write_text("{}")
    (scene.home.path / "work/.gemini/settings.json").symlink_to(scene.gemini)
    live = live(".gemini/skills")
    live.home.stop()
    connect(live.home, GEMINI_CLI_HOME=live.home.path / "work")
    live.home.configure({"agents.gemini@work.settings": "follow"})
    return live


def test_a_switch_stays_while_one_of_the_folders_that_share_it_wants_it(one_file, scene):
    home = one_file.home
    (home.path / "work/.gemini/skills").symlink_to(home.path / ".gemini/skills")
    # The link and the config then set off no pass of their own.
    home.stop()
    home.start().call("focus", dir=one_file.two)
    home.call("inject")
    outside = set("abcdef").difference(load_manifest(home.paths).steady.members)
    for project in (one_file.two, one_file.one) * 2:
        home.call("focus", dir=project)
        assert scene.disabled() >= outside and len(outside) >= 4


def test_a_name_that_the_user_took_out_stays_out_when_one_folder_shows_all(one_file, scene):
    home = one_file.home
    scene.add("theirs", "work/.gemini/skills")
    home.call("inject")
    scene.edit(lambda data: data["skills"]["disabled"].remove("f"), scene.gemini)
    home.call("inject")
    assert "theirs" in scene.disabled()
    home.call("inject", all=True, agent="gemini@work")
    home.call("pin", skill="a")
    assert "e" in scene.disabled() and scene.disabled().isdisjoint({"f", "theirs"})


@pytest.mark.parametrize("seed", range(4))
def test_a_view_with_other_switches_is_the_one_that_would_be_read(scene, seed):
    rng, refs = random.Random(seed), [f"s{number}" for number in range(14)]
    scene.install(*FOLDERS)
    places = [".claude/skills", ".agents/skills", ".gemini/skills", ".copilot/skills"]
    for ref in refs:
        # Some share a name, and with it a switch.
        name, into = rng.choice([ref, ref, ref.upper(), "twin"]), rng.choice(places)
        extra = "disable-model-invocation: true\n" * (rng.random() < 0.15)
        folder = scene.home.add_skill(name, "Words. " * rng.randint(1, 30), into=into, extra=extra)
        folder.parent.rename(folder.parent.with_name(ref))
    scene.wire()
    views, seen, launch = scene.views(), set(), launch_for(scene.home.paths)
    for turn in range(8):
        before = {name: shown(view) for name, view in views.items()}
        names = None if rng.random() < 0.15 else " ".join(rng.sample(refs, 4))
        scene.show(names, blocked=" ".join(rng.sample(refs, rng.randint(0, 2))))
        if turn % 3 == 1:
            theirs = {
                "permissions": {"deny": [f"Skill({'s*' if turn == 4 else rng.choice(refs)})"]}
            }
            scene.edit(lambda data, theirs=theirs: data.update(theirs))
        (agents, skills), old = scene.survey(), views
        views = take_views(agents, skills, scene.injector.begin(agents).manifest, launch, old)
        for name, fresh in scene.views().items():
            assert shown(views[name]) == shown(fresh)
            assert shown(old[name]) == before[name]
        seen.add(views["gemini"].off_keys)
    assert len(seen) > 2
