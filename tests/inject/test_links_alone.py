"""A start that changes only links leaves the settings unread, unless they depend on those links."""

import random
import re
import shutil
from pathlib import Path

import pytest
from msgspec.structs import replace

from skillmemd.core.plan import Placement
from skillmemd.engine import saved_briefings
from skillmemd.engine.briefing import Briefing
from skillmemd.inject import injector, links, ownership
from skillmemd.inject.manifest import Run, load_manifest, manifest_path
from skillmemd.inject.views import View, relinked
from tests.inject.live import output_of
from tests.support.waiting import wait_for

pytestmark = pytest.mark.in_process
FOLDERS = (".gemini", ".copilot", ".codex", ".config/opencode", ".openclaw", ".cursor")


@pytest.fixture
def switching(monkeypatch):
    """A mark for each look at whose the settings' entries are, and for each pass over them."""
    marks = []
    for owner, name in ((ownership, "follow_saves"), (injector, "set_switches")):
        work = getattr(owner, name)
        monkeypatch.setattr(owner, name, lambda *a, w=work, **k: marks.append(w) or w(*a, **k))
    return marks


@pytest.fixture
def linking(live, scene):
    """The library holds the six. Gemini CLI has three more, which are dormant."""
    scene.add("x y z", ".gemini/skills")
    return lambda **config: live(scene.library, **config)


def visit(live, project, agent="claude"):
    """The links that a session there begins with. It has ended, and been placed for, on return."""
    live.begin("s", project, agent)
    linked = live.linked()
    live.end("s", agent)
    live.home.call("focus", dir=project)
    return linked


def test_only_the_skills_whose_links_change_are_looked_at(linking, scene, switching, monkeypatch):
    live = linking()
    visit(live, live.one)
    settings, asked, standing = scene.gemini.read_bytes(), set(), View.standing
    monkeypatch.setattr(View, "standing", lambda *a: asked.add(a[1].ref) or standing(*a))
    switching.clear()
    for agent in ("claude", "gemini"):
        assert visit(live, live.two, agent) == {"c", "d"}
        assert visit(live, live.one, agent) == {"a", "b"}
    assert switching == [] and asked == set("abcd")
    assert scene.gemini.read_bytes() == settings and scene.disabled() == set("xyz")
    live.home.call("pin", skill="x")
    assert switching and scene.disabled() == set("yz")


@pytest.mark.parametrize("agent", ["codex", "kiro"])
def test_a_folder_with_every_skill_linked_is_not_gone_through(linking, scene, monkeypatch, agent):
    scene.install(f".{agent}")
    live = linking()
    live.home.call("inject", all=True, agent=agent)
    looked_at, look_at = set(), links.look_at
    monkeypatch.setattr(
        links, "look_at", lambda path, **k: looked_at.add(Path(path).name) or look_at(path, **k)
    )

    def changes_links_quietly():
        """Not while the events of the command still arrive."""
        looked_at.clear()
        assert visit(live, live.two) == {"c", "d"}
        assert visit(live, live.one) == {"a", "b"}
        return looked_at == set("abcd")

    wait_for(changes_links_quietly)
    assert scene.listed(f".{agent}/skills") == "a b c d e f"


def test_an_edited_copy_outside_the_set_is_still_reported_after_links_change(linking, scene):
    scene.install(".kiro")
    live = linking()
    live.home.call("inject", all=True, agent="kiro")
    (live.home.path / ".kiro/skills/f/notes.txt").write_text("Mine.")
    live.home.call("pin", skill="x")
    for project in (live.two, live.one):
        visit(live, project)
        assert "skills/f has been edited" in str(live.home.call("status")["left_alone"])


@pytest.mark.parametrize("loss", ["deleted", "replaced"])
def test_a_link_outside_the_set_is_still_followed(linking, scene, loss):
    scene.install(".codex")
    live = linking()
    live.home.call("inject", all=True, agent="codex")
    # A scan that is still due for the command would look at every link.
    live.home.stop()
    live.home.start()
    visit(live, live.two)
    link, theirs = live.home.path / ".codex/skills/f", live.home.path / "new-link"
    if loss == "replaced":
        theirs.symlink_to(live.home.add_skill("f", "The installer's own.", into="store").parent)
        theirs.replace(link)
    else:
        link.unlink()
    visit(live, live.one)
    if loss == "replaced":
        assert "differ" in str(live.home.call("skills", problems=True))
        assert str(link) not in load_manifest(live.home.paths).placements
    else:
        assert link.resolve() == scene.library / "f"


def test_a_link_that_is_deleted_during_a_pass_comes_back(linking, scene, monkeypatch):
    scene.install(".codex")
    live = linking()
    live.home.call("inject", all=True, agent="codex")
    doomed, place = [live.home.path / ".codex/skills/f"], links._place
    monkeypatch.setattr(
        links, "_place", lambda *a, **k: (doomed and doomed.pop().unlink()) or place(*a, **k)
    )
    for project in (live.two, live.one):
        visit(live, project)
    assert not doomed and scene.listed(".codex/skills") == "a b c d e f"


def test_a_library_that_comes_back_is_linked_whole(linking, scene):
    scene.install(".codex")
    live = linking()
    away = scene.library.rename(live.home.path / "away")
    live.home.call("inject", all=True, agent="codex")
    away.rename(scene.library)
    visit(live, live.two)
    assert scene.listed(".codex/skills") == "a b c d e f"


def test_an_agent_that_no_longer_reads_a_folder_gets_links_of_its_own(linking, scene):
    scene.install(".codex", ".agents", ".claude/skills")
    (shared := scene.home.path / ".agents/skills").symlink_to(scene.home.path / ".claude/skills")
    scene.home.add_skill("manual", into=scene.library, extra="disable-model-invocation: true\n")
    live = linking()
    visit(live, live.one)
    assert scene.listed(".codex/skills") == ""
    shared.unlink()
    visit(live, live.two)
    assert scene.listed(".codex/skills") == "c d manual"


@pytest.mark.parametrize("seed", range(12))
def test_a_pass_over_a_few_links_does_what_one_over_all_would(scene, seed):
    rng, refs = random.Random(seed), [f"s{number}" for number in range(14)]
    scene.install(*FOLDERS, *[".kiro"] * (with_copies := seed % 3 == 0))
    for ref in refs:
        extra = "disable-model-invocation: true\n" * (rng.random() < 0.15)
        scene.home.add_skill(ref, into=scene.library, extra=extra)
    scene.add(rng.choice(refs), ".agents/skills")
    scene.add("adopted")
    scene.wire()
    scene.adopt(*rng.choice([["adopted"], []]))
    scene.install(f".codex/skills/{rng.choice(refs)}")
    scene.show(None, asked=True)
    if with_copies:
        (scene.home.path / ".kiro/skills" / rng.choice(refs) / "edited").touch()
    (taken := rng.choice(sorted(scene.home.path.glob(".claude/skills/s*")))).unlink()
    taken.symlink_to(scene.home.path)
    agents, skills = scene.survey()
    exempt, settled, narrow = frozenset({"claude", "kiro" if with_copies else "codex"}), None, 0

    def some(names, most):
        return frozenset(rng.sample(sorted(names), rng.randint(0, most)))

    for _ in range(12):
        exempt = some(agents, 2) if rng.random() < 0.15 else exempt
        visible = None if rng.random() < 0.1 else some(refs, 4)
        wish = injector.Wish(visible, called_for=some(refs, 1), unserved=some(refs, 1))
        wish = replace(wish, skipped=some(agents, 4), exempt=exempt)
        views, whole = scene.views(), scene.injector.begin(agents, dry_run=True)
        expected = scene.injector.apply(whole, views, skills, wish, switches=False)
        run = scene.injector.begin(agents)
        run.settled, narrow = settled, narrow + bool(settled)
        assert scene.injector.apply(run, views, skills, wish, switches=False) == expected
        assert load_manifest(scene.home.paths).placements == whole.manifest.placements
        settled = run.settled
    assert narrow > 5


def test_a_large_manifest_is_saved_without_indents_and_reads_the_same(scene):
    run = Run(scene.home.paths)
    for count, indented in ((10, True), (20_000, False)):
        placed = {
            f"/skills/{n}": Placement(f"{n}", f"/from/{n}", "/from", "x") for n in range(count)
        }
        run.manifest.placements = placed
        run.save()
        assert (manifest_path(scene.home.paths).read_text().count("\n") > 1) == indented
        assert load_manifest(scene.home.paths).placements == placed


def test_a_link_that_comes_lifts_the_switch_of_its_namesake(linking, scene):
    (folder,) = scene.add("c", ".gemini/skills")
    folder.rename(folder.with_name("also-c"))
    live = linking()
    for _ in range(2):
        visit(live, live.one)
        assert "c" in scene.disabled()
        visit(live, live.two)
        assert "c" not in scene.disabled()


def test_settings_that_follow_the_project_still_do(live, scene):
    scene.add("a b", ".gemini/skills")
    live = live(scene.library, agents__gemini__settings="follow")
    for project, off in ((live.two, {"a", "b"}), (live.one, set())) * 2:
        visit(live, project)
        assert scene.disabled() == off


def test_a_blocked_skill_s_switch_goes_with_its_link(linking, scene):
    live = linking()
    live.begin("relies", live.one)
    live.home.call("block", skill="a")
    assert "a" in live.linked() and "a" in scene.overrides()
    live.end("relies")
    wait_for(lambda: "a" not in live.linked() and "a" not in scene.overrides())


def test_what_a_dry_run_planned_is_never_saved(linking, scene):
    live = linking()
    before = load_manifest(live.home.paths).settings
    assert live.home.call("inject", all=True, dry_run=True)
    assert visit(live, live.two) == {"c", "d"}
    assert load_manifest(live.home.paths).settings == before and scene.disabled() == set("xyz")


def test_a_fault_in_the_settings_is_still_reported_after_links_change(linking, scene):
    live = linking()
    scene.gemini.write_text("{ broken")
    for project in (live.two, live.one, live.two):
        live.begin("s", project)
        live.end("s")
        assert str(scene.gemini) in str(live.home.call("status")["problems"])


def test_a_link_that_could_not_be_made_is_reported_and_made_later(linking, scene):
    live = linking()
    shutil.rmtree(folder := live.home.path / ".claude/skills")
    folder.write_text("in the way")
    live.begin("s", live.two)
    assert str(folder) in str(live.home.call("status")["problems"])
    folder.unlink()
    live.begin("t", live.two)
    wait_for(lambda: live.linked() >= {"c", "d"})


def test_a_restart_beside_a_live_codex_session_leaves_nothing_owed(linking, scene, switching):
    scene.install(".codex")
    live = linking()
    live.home.call("block", skill="x")
    live.begin("stays", live.one, "codex")
    live.home.stop()
    live.home.start().call("working_set")
    switching.clear()
    live.begin("s", live.two)
    assert live.linked() == set("abcd") and switching == []


def test_a_switch_that_a_live_codex_session_held_back_comes_with_the_next_start(linking, scene):
    scene.install(".codex")
    scene.add("mine", ".codex/skills")
    live = linking()
    live.begin("stays", live.one, "codex")
    live.home.stop()
    settings = live.home.path / ".codex/config.toml"
    wired, manifest = settings.read_text(), manifest_path(live.home.paths).read_bytes()
    live.home.start().call("block", skill="mine")
    live.home.stop()
    settings.write_text(wired)
    manifest_path(live.home.paths).write_bytes(manifest)
    live.home.start().call("working_set")
    assert "mine" not in settings.read_text()
    live.begin("s", live.two)
    assert "mine" in settings.read_text()


@pytest.mark.parametrize(
    ("other", "reason"), [(".codex", "adopted"), (".codex", "all"), (".gemini", "all")]
)
def test_a_link_stays_whichever_path_to_its_folder_it_is_wanted_under(live, scene, other, reason):
    scene.install(".codex", ".gemini", ".claude/skills")
    (scene.home.path / other / "skills").symlink_to(scene.home.path / ".claude/skills")
    if reason == "adopted":
        live = live()
        # Codex's hooks are not trusted yet, so it keeps a link to each.
        live.home.ctl("adopt", *"abcdef")
    else:
        live = live(scene.library)
        live.home.call("inject", all=True, agent=other[1:])
    for project in (live.two, live.one) * 2:
        assert visit(live, project) == set("abcdef")
        placed = load_manifest(live.home.paths).placements.values()
        assert {placement.ref for placement in placed} == live.linked()


@pytest.mark.parametrize("then", ["stay", "change", "uninstall"])
def test_links_made_in_two_folders_are_one_once_the_user_joins_those(live, scene, then):
    scene.install(".codex")
    live = live(scene.library)
    live.home.stop()
    shutil.rmtree(folder := live.home.path / ".codex/skills")
    folder.symlink_to(live.home.path / ".claude/skills")
    if then == "uninstall":
        assert scene.injector.uninstall().problems == [] and live.linked() == set()
        return
    project, linked = (live.one, {"a", "b"}) if then == "stay" else (live.two, {"c", "d"})
    live.home.start()
    assert visit(live, project) == linked and not live.home.call("status")["problems"]
    placed = load_manifest(live.home.paths).placements.values()
    assert sorted(placement.ref for placement in placed) == sorted(linked)


def test_a_large_librarys_saved_briefing_describes_as_fully_as_a_live_one(home, monkeypatch):
    monkeypatch.setattr(saved_briefings, "_MOST_SKILLS_FOLLOWED", 1)
    home.add_skill("mine", "Mine.")
    for number in range(30):
        home.add_skill(f"s{number}", "Many useful words here. " * 14, into=home.paths.library)
    home.configure({"memory.working_memory_max": 10})
    home.setup()
    for number in range(10):
        home.call("emit", skill=f"s{number}")
    home.call("inject")
    saved = (home.paths.briefings / "claude-SessionStart").read_text()
    said = home.hook("claude", "SessionStart", {"session_id": "s", "cwd": home.path})
    for reply in (said, saved):
        lines = re.findall(r"^- s\d+: (.*)", output_of(reply)["additionalContext"], re.MULTILINE)
        assert len(lines) == 10 and min(map(len, lines)) > 200


def test_a_large_librarys_saved_briefing_holds_whichever_links_there_are(live, monkeypatch):
    monkeypatch.setattr(saved_briefings, "_MOST_SKILLS_FOLLOWED", 1)
    live = live()
    live.home.ctl("adopt", *"abcdef")
    live.home.call("inject")
    assert live.linked() == {"a", "b"}
    files = sorted(live.home.paths.briefings.glob("*claude-SessionStart"))
    texts = [output_of(file.read_text())["additionalContext"] for file in files]
    assert len(texts) == 2
    for text in texts:
        assert "Skill tool" not in text
        assert set(re.findall(r"(?:- |[:,] |\n)([a-f])(?=[:,]|$)", text)) == set("abcdef")
    composed, compose = [], Briefing.compose
    monkeypatch.setattr(
        Briefing, "compose", lambda *a, **k: composed.append(a[2].id) or compose(*a, **k)
    )
    assert visit(live, live.two) == {"c", "d"}
    assert composed == ["s"]


def shown(view):
    return {
        "groups": {name: {s.ref for s in skills} for name, skills in view.groups.items() if skills},
        "count": sum(map(len, view.groups.values())),
        "names": (view.unlinked, view.foreign, view.listed_keys, view.off_keys),
        "sizes": (view.describes, view._listing_size, view.saving(())),
        "in place": view.in_place,
    }


@pytest.mark.parametrize("seed", range(3))
def test_a_view_with_other_links_is_the_one_that_would_be_read(scene, seed):
    rng, refs = random.Random(seed), [f"s{number}" for number in range(16)]
    scene.install(*FOLDERS)
    extras = ("", "", "", "disable-model-invocation: true\n", "paths: ['*.go']\n")
    for ref in refs:
        elsewhere = rng.sample([".claude/skills", ".agents/skills", ".gemini/skills"], 1)
        description, extra = "Words. " * rng.randint(1, 30), rng.choice(extras)
        for into in rng.choice([[scene.library]] * 3 + [elsewhere, [scene.library, *elsewhere]]):
            scene.home.add_skill(ref, description, into=into, extra=extra)
    scene.claude.write_text('{"skillOverrides": {"s1": "off", "s2": "off"}}')
    scene.wire()
    scene.show("")
    views, seen = scene.views(), set()
    for _ in range(6):
        before = {name: shown(view) for name, view in views.items()}
        agents, skills = scene.survey()
        run = scene.injector.begin(agents)
        wish = injector.Wish(frozenset(rng.sample(refs, 5)))
        scene.injector.apply(run, views, skills, wish, switches=False)
        old, views = views, relinked(views, run.manifest.placements)
        for name, fresh in scene.views().items():
            assert shown(views[name]) == shown(fresh)
            assert shown(old[name]) == before[name]
        seen.add(views["claude"].listed_keys)
    assert len(seen) > 2


def test_a_view_follows_the_links_of_a_folder_that_its_agent_has_come_to_read(scene):
    scene.install(".codex", ".agents")
    scene.add("a", scene.library)
    scene.show(None, asked=True)
    (scene.home.path / ".codex/skills/a").unlink()
    run = Run(scene.home.paths)
    del run.manifest.placements[str(scene.home.path / ".codex/skills/a")]
    run.save()
    views = scene.views()
    assert views["codex"].listed_keys == set()
    (scene.home.path / ".agents/skills").symlink_to(scene.home.path / ".claude/skills")
    assert relinked(views, run.manifest.placements)["codex"].listed_keys == {"a"}
