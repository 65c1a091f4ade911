"""Our entries stay ours, whoever saves an older copy of the file or brings another machine's."""

import json
import random

import pytest

from skillmemd.core.wants import Entry
from skillmemd.inject.editing import set_entries
from skillmemd.inject.manifest import Run
from skillmemd.settings.document import read_settings
from tests.inject.scene import Scene

NAMES = [f"skill-{number}" for number in range(10)]
#: By agent: its settings, as the user had them with one skill off.
USERS = {
    "gemini": (".gemini/settings.json", {"skills": {"disabled": ["theirs"]}}),
    "copilot": (".copilot/settings.json", {"disabledSkills": ["theirs"]}),
    "claude": (".claude/settings.json", {"skillOverrides": {"theirs": "off"}}),
}


def furnish(scene, agent):
    scene.add(" ".join([*NAMES, "theirs"]), f".{agent}/skills")
    return scene.home.path / USERS[agent][0]


def hidden(scene, agent):
    return [skill.ref for skill in scene.views()[agent].groups["hidden"]]


@pytest.mark.parametrize("agent", USERS)
@pytest.mark.parametrize("seed", range(6))
def test_any_earlier_copy_may_be_saved_at_any_time(scene, agent, seed):
    chance, file, users = random.Random(seed), furnish(scene, agent), USERS[agent][1]
    file.write_text(json.dumps(users))
    copies = [file.read_text()]
    scene.wire()
    for step in range(14):
        copies.append(file.read_text())
        if chance.random() < 0.4:
            file.write_text(json.dumps(json.loads(chance.choice(copies)) | {"saved": step}))
        else:
            members, blocked = chance.sample(NAMES, 3), chance.sample(NAMES, chance.randrange(3))
            assert not scene.show(" ".join(members), blocked=" ".join(blocked)).problems
        assert hidden(scene, agent) == ["theirs"], step
    file.write_text(chance.choice(copies))
    assert not scene.injector.uninstall().problems
    assert {k: v for k, v in read_settings(file).items() if k != "saved"} == users


@pytest.mark.parametrize("agent", USERS)
@pytest.mark.parametrize("then", ["a pass", "uninstall"])
def test_dotfiles_from_a_second_machine_hide_nothing(scene, make_home, agent, then):
    other, users = Scene(make_home()), USERS[agent][1]
    files = []
    for machine, members in ((scene, NAMES[:3]), (other, NAMES[3:6])):
        files.append(furnish(machine, agent))
        files[-1].write_text(json.dumps(users))
        machine.wire()
        machine.show(" ".join(members))
    files[0].write_bytes(files[1].read_bytes())
    if then == "a pass":
        scene.show(" ".join(NAMES[:3]))
        view = scene.views()[agent]
        assert hidden(scene, agent) == ["theirs"] and not view.hook_fault
        assert view.listed_keys >= set(NAMES[:3])
        assert str(other.home.root) + "/" not in files[0].read_text()
    scene.injector.uninstall()
    assert read_settings(files[0]) == users


def test_a_skill_that_the_user_turns_off_later_is_theirs(scene):
    file = furnish(scene, "gemini")
    scene.wire()
    scene.show("theirs skill-0")
    scene.edit(lambda data: data["skills"]["disabled"].append("theirs"), file)
    scene.show("theirs skill-1")
    assert hidden(scene, "gemini") == ["theirs"]
    scene.injector.uninstall()
    assert read_settings(file) == {"skills": {"disabled": ["theirs"]}}


def test_the_entries_of_an_earlier_release_make_way_by_themselves(scene):
    home = scene.home
    opencode, openclaw = (
        home.path / ".config/opencode/opencode.json",
        home.path / ".openclaw/openclaw.json",
    )
    scene.install(".config/opencode", ".openclaw")
    scene.add(" ".join(NAMES))
    for file in (scene.claude, opencode, openclaw):
        file.write_text('{\n\t"mine": 1\n}\n')
    before = scene.snapshot()
    home.configure({"memory.adaptive_inject": True, "memory.working_memory_max": 2})
    scene.wire()
    run = Run(home.paths)
    earlier = {
        "claude": [
            Entry(scene.claude, ("skillListingBudgetFraction",), 0.02),
            *(Entry(scene.claude, ("skillOverrides", name), "name-only") for name in NAMES),
        ],
        "opencode": [Entry(opencode, ("permission", "skill", name), "deny") for name in NAMES],
        "openclaw": [Entry(openclaw, ("skills", "entries", n, "enabled"), False) for n in NAMES],
    }
    set_entries(run, "hiding", earlier)
    run.finish()

    home.start()
    assert read_settings(scene.claude)["skillListingBudgetFraction"] == 0.0001
    assert not any(NAMES[0] in file.read_text() for file in (scene.claude, opencode, openclaw))
    home.ctl("uninstall", "--yes")
    assert scene.snapshot() == before
