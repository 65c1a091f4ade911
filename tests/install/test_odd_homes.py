"""Hooks that cannot run, libraries that move, and settings that are not plain files."""

import json
import os
import shutil
import subprocess

import pytest

from skillmemd.agents.claude import Claude
from skillmemd.agents.registry import BUILT_IN
from skillmemd.errors import SkillmemError
from skillmemd.routing.fallback import Fallback
from tests.install.helpers import SETUP, add_skills, snapshot
from tests.support.home import BIN, Home, Refused

pytestmark = pytest.mark.in_process

FOLDERS = [kind.folder for kind in BUILT_IN]


def write(file, text, encoding="utf-8"):
    file.parent.mkdir(parents=True, exist_ok=True)
    file.write_text(text, encoding=encoding)
    return file


def failures(home, *flags, **options):
    rows = home.json("doctor", *flags, status=None, **options)
    return {row["check"]: row["message"] for row in rows if not row["ok"]}


def agent_status(home):
    return home.call("status")["agents"][0]


@pytest.mark.parametrize(
    ("file", "text", "named"),
    [
        (".claude/settings.json", '{"disableAllHooks": true}', "disableAllHooks"),
        (".claude/settings.json", '{"model": "x",}', "trailing comma"),
        (".claude/settings.json", '{/* mine */ "model": "x"}', "comment"),
        (".claude/settings.json", '{"permissions": {"deny": "Bash"}}', "permissions.deny"),
        (".claude/settings.json", '{"env": {"CLAUDE_CODE_SIMPLE": "1"}}', "CLAUDE_CODE_SIMPLE"),
        (".claude/settings.json", '{"hooks": []}', "hooks.SessionStart"),
        (".codex/config.toml", "[features]\nhooks = false\n", "features.hooks"),
        (".codex/hooks.json", '{"hooks": {},}', "trailing comma"),
        (".codex/hooks.json", '{"version": 1}', "version"),
        (".codex/hooks.json", '\ufeff{"hooks": {}}', "byte-order mark"),
        (".gemini/settings.json", '{"hooksConfig": {"enabled": false}}', "hooksConfig.enabled"),
        (".gemini/settings.json", '{"ui": {}, // mine\n}', "trailing comma"),
        (".gemini/settings.json", '{"tools": {"sandbox": "docker"}}', "tools.sandbox"),
        (".copilot/settings.json", '{"disableAllHooks": true}', "disableAllHooks"),
        (".openclaw/openclaw.json", '{"plugins": {"allow": ["other"]}}', "keeps ours out"),
        (".openclaw/openclaw.json", "{plugins: {entries: {skillmem: {enabled: false}}}}", "out"),
    ],
)
def test_hooks_that_cannot_run_fail_setup_and_doctor(home, file, text, named):
    settings = write(home.path / file, text)
    add_skills(home, into=settings.parent / "skills")
    said = home.ctl(*SETUP, "--yes", status=1).stderr
    assert named in said and str(settings) in said
    assert named in failures(home)["hooks"]
    status = agent_status(home)
    assert status["hooks"] in ("cannot run", "not installed") and status["dormant"] == 0
    settings.unlink()
    home.setup()
    assert not failures(home)


@pytest.mark.parametrize(
    ("file", "text"),
    [
        (".claude/settings.json", '\ufeff{"disableAllHooks": false}'),
        (".gemini/settings.json", '{"url": "http://x/*,}" // mine,}\n}'),
        (".codex/hooks.json", '{"description": "mine"}'),
    ],
)
def test_what_the_agent_accepts_is_no_fault(home, file, text):
    write(home.path / file, text)
    home.setup()
    assert not failures(home)


def test_a_projects_and_an_administrators_settings_stop_hooks_too(home, monkeypatch):
    monkeypatch.setattr(Claude, "managed_folder", home.root / "managed")
    home.add_skill("tidy")
    project = home.add_project("shop", {".claude/settings.json": '{"disableAllHooks": true}'})
    home.setup()
    assert "disableAllHooks" in failures(home, cwd=project)["hooks"]
    write(project / ".claude/settings.local.json", '{"disableAllHooks": false}')
    assert not failures(home, cwd=project)
    write(home.root / "managed/managed-settings.d/10.json", '{"allowManagedHooksOnly": true}')
    assert "administrator" in failures(home)["hooks"]


def test_doctor_says_that_codex_waits_for_trust_or_has_our_hook_off(home):
    (home.path / ".codex").mkdir()
    home.setup()
    assert "until you trust it" in home.ctl("doctor").stdout
    with (home.path / ".codex/config.toml").open("a") as file:
        key = f"{home.path}/.codex/hooks.json:session_start:0:0"
        file.write(f'\n[hooks.state."{key}"]\nenabled = false\n')
    assert "turned off" in failures(home)["hooks"]


def agents_files(home):
    found = (path for path in home.path.rglob("*") if path.is_file())
    return [path for path in found if "skillmem/" not in str(path.relative_to(home.path))]


def hook_commands(file):
    found = []

    def note(table):
        found.extend(v for v in table.values() if isinstance(v, str) and "hook.py" in v)
        return table

    json.loads(file.read_text(), object_hook=note)
    return found


@pytest.mark.parametrize("spelling", ["$HOME", "${HOME}", "~"])
@pytest.mark.parametrize("place", ["plain", "with space"])
def test_our_entries_are_known_with_a_variable_for_the_home(make_home, tmp_path, place, spelling):
    home = make_home(tmp_path / place, xdg=True)
    for folder in FOLDERS:
        (home.path / folder).mkdir(parents=True, exist_ok=True)
    home.setup()
    hooked = [f for f in agents_files(home) if f.suffix == ".json" and hook_commands(f)]
    counts = [len(hook_commands(file)) for file in hooked]
    for file in agents_files(home):
        file.write_text(file.read_text().replace(str(home.path), spelling))
    assert not failures(home, "--fix")
    assert [len(hook_commands(file)) for file in hooked] == counts
    for command in (hook_commands(file)[0] for file in hooked):
        # Inside the quotes that a space needs, no shell expands it.
        assert (spelling in command) == (place == "plain")
    home.call("unwire")
    assert agents_files(home) == []


def test_a_respelled_hook_with_a_timeout_does_not_run_twice(make_home):
    home = make_home(xdg=True)
    home.add_skill("tidy")
    home.setup()
    file = home.path / ".claude/settings.json"
    text = file.read_text().replace(str(home.path), '\\"$HOME\\"')
    file.write_text(text.replace('"type": "command"', '"timeout": 5, "type": "command"'))
    before = hook_commands(file)
    home.ctl("doctor", "--fix", status=None)
    home.setup()
    assert hook_commands(file) == before and not failures(home)
    home.call("unwire")
    assert not file.exists() or not hook_commands(file)


@pytest.mark.parametrize("folder", [".claude", ".kiro"])
def test_a_moved_librarys_skills_follow_it(home, folder):
    (home.path / folder).mkdir()
    for name in ("tidy", "dropped"):
        home.add_skill(name, into="old")
    home.configure({"library.paths": ["~/old"]})
    home.setup()
    (home.path / "old").rename(new := home.path / "new")
    home.ctl("inject", "--adaptive")
    assert sorted(os.listdir(skills := home.path / folder / "skills")) == ["dropped", "tidy"]
    shutil.rmtree(new / "dropped")
    write(new / "tidy/notes.md", "moved")
    home.configure({"library.paths": ["~/new"]})
    home.ctl("inject", "--adaptive")
    assert os.listdir(skills) == ["tidy"] and (skills / "tidy/notes.md").read_text() == "moved"
    assert not failures(home) and not home.call("status")["left_alone"]


@pytest.mark.parametrize("moved", ["data", "home too"])
def test_links_and_adopted_skills_follow_skillmems_own_folder(make_home, tmp_path, moved):
    home = make_home(tmp_path / "old")
    home.add_skill("tidy")
    home.setup()
    home.ctl("adopt", "tidy")
    home.stop()
    if moved == "data":
        home.env["SKILLMEM_HOME"] = str(home.paths.data.rename(tmp_path / "data"))
    else:
        home = make_home(home.root.rename(tmp_path / "new"))
    home.setup()
    skill = home.path / ".claude/skills/tidy"
    assert skill.readlink() == home.paths.library / "tidy" and not failures(home)
    home.call("unwire")
    assert agents_files(home) == [skill / "SKILL.md"] and not skill.is_symlink()


@pytest.mark.parametrize("folder", [".kiro", ".gemini/config"])
def test_editors_that_ignore_links_get_copies(home, folder):
    (home.path / folder).mkdir(parents=True)
    home.add_skill("tidy", into=home.paths.library)
    home.setup()
    placed = home.path / folder / "skills/tidy"
    assert (placed / "SKILL.md").is_file() and not placed.is_symlink()


@pytest.mark.parametrize("mount", ["rw", "ro"])
def test_bind_mounted_settings_are_written_in_place_or_named(tmp_path, mount):
    if not shutil.which("unshare") or subprocess.run(["unshare", "-rm", "true"]).returncode:
        pytest.skip("needs a user namespace that may mount")
    home = Home(tmp_path)
    home.add_skill("tidy")
    host, config = write(tmp_path / "host.json", '{"mine": 1}\n'), home.paths.config
    write(home.path / ".claude.json", "")
    script = f"""
        mount --bind -o {mount} {host} .claude.json && mount --bind {config} {config} || exit
        {BIN}/skillmemctl {" ".join(SETUP)} --yes; echo status $?
        cp {host} {tmp_path}/during; {BIN}/skillmemctl uninstall --yes
    """
    command = ["unshare", "-rm", "sh", "-c", script]
    done = subprocess.run(command, env=home.env, cwd=home.path, capture_output=True, text=True)
    home.close()
    assert host.read_text() == '{"mine": 1}\n'
    if mount == "rw":
        assert "status 0" in done.stdout, done.stderr
        assert "skillmem" in json.loads((tmp_path / "during").read_text())["mcpServers"]
    else:
        assert "status 1" in done.stdout and "Mount it read-write" in done.stderr


def test_a_hard_linked_file_stays_linked(home):
    kept = write(home.path / "dots/claude.json", "{}")
    home.add_skill("tidy")
    (home.path / ".claude/settings.json").hardlink_to(kept)
    home.setup()
    assert hook_commands(kept)


@pytest.mark.parametrize("folder", [".claude", ".gemini", ".copilot"])
def test_read_only_settings_promise_no_saving(home, folder):
    add_skills(home, 40, into=f"{folder}/skills")
    (stored := write(home.path / "store/settings.json", "{}")).chmod(0o444)
    (home.path / folder / "settings.json").symlink_to(stored)
    home.ctl(*SETUP, "--yes", "--observe-only", status=None)
    status = agent_status(home)
    assert status["listing_size_with"] >= status["listing_size_without"] > 0
    assert "settings.json: The file is read-only" in home.ctl(*SETUP, "--yes", status=1).stderr
    assert stored.read_text() == "{}"
    assert "read-only" in str(failures(home)) and "--fix" not in failures(home).get("hooks", "")


def test_setup_says_what_will_show_in_a_dotfiles_repository(home):
    dots = home.add_project("dots", {"skills/.keep": "", "settings.json": "{}"})
    (home.path / ".claude").mkdir()
    for name in ("skills", "settings.json"):
        (home.path / ".claude" / name).symlink_to(dots / name)
    before = snapshot(dots)
    said = " ".join(home.ctl(*SETUP, "--dry-run").stdout.split())
    assert f"~/.claude/skills is inside the git repository {dots}" in said
    assert "~/.claude/settings.json, which will show as changes" in said
    assert snapshot(dots) == before
    write(dots / ".gitignore", "*\n")
    assert "git repository" not in " ".join(home.ctl(*SETUP, "--dry-run").stdout.split())


OPENCODE, CLAUDE = ".config/opencode/opencode.json", ".claude/settings.json"


@pytest.mark.parametrize(
    ("file", "settings", "served"),
    [
        (OPENCODE, {"permission": {"skill": {"*": "deny", "tidy": "allow"}}}, ["tidy"]),
        (OPENCODE + "c", {"permission": {"skill": {"private-?otes": "deny"}}}, ["tidy"]),
        (OPENCODE, {"permission": {"skill": {"tidy": "allow", "*": "deny"}}}, []),
        (OPENCODE, {"permission": {"skill": "deny"}}, []),
        (OPENCODE, {"permission": {"*": "deny", "skill": {"t*": "ask"}}}, ["tidy"]),
        (OPENCODE, {"tools": {"skill": False}}, []),
        (OPENCODE, {"permission": {"skill": {"p*": "deny", "*": "allow"}}}, None),
        (CLAUDE, {"permissions": {"deny": ["Skill(private:*)"]}}, ["tidy"]),
        (CLAUDE, {"permissions": {"deny": ["Skill(private-notes *)"]}}, ["tidy"]),
        (CLAUDE, {"permissions": {"deny": ["Skill(/private-notes)"]}}, ["tidy"]),
        (CLAUDE, {"permissions": {"deny": ["Skill"]}}, []),
    ],
)
def test_a_skill_that_the_user_denies_is_not_served(home, file, settings, served):
    names = ["private-notes", "tidy"]
    folder = write(home.path / file, json.dumps(settings)).parent
    for name in names:
        home.add_skill(name, into=folder / "skills")
    home.setup()
    served = names if served is None else served
    assert sorted(home.call("working_set")) == served
    for name in names:
        if name in served:
            assert home.call("load_skill", name=name)
        else:
            with pytest.raises(Refused) as refusal:
                home.call("load_skill", name=name)
            assert refusal.value.code == "withheld"
            assert name not in str(home.call("suggest", prompt=f"use the {name} skill"))
    home.call("unwire")
    assert json.loads((home.path / file).read_text()) == settings


@pytest.mark.parametrize(
    ("agent", "file", "settings"),
    [
        ("opencode", "opencode.json", {"permission": {"skill": {"*": "deny", "tidy": "allow"}}}),
        ("claude", CLAUDE, {"permissions": {"deny": ["Skill(private:*)"]}}),
        ("claude", ".claude/settings.local.json", {"skillOverrides": {"private-notes": "off"}}),
        ("gemini", ".gemini/settings.json", {"skills": {"disabled": ["private-notes"]}}),
    ],
)
def test_a_projects_denial_holds_there_alone(home, agent, file, settings):
    folder = next(kind.folder for kind in BUILT_IN if kind.name == agent)
    add_skills(home, into=f"{folder}/skills")
    home.add_skill("private-notes", "Keep a diary of SECRET dreams.", into=f"{folder}/skills")
    strict, other = home.add_project("a", {file: json.dumps(settings)}), home.add_project("b")
    home.setup()
    home.call("pin", skill="private-notes")
    start = {"opencode": "listing_at_start"}.get(agent, "SessionStart")
    if agent != "gemini":
        for project in (strict, other):
            said = home.hook(agent, start, {"session_id": project.name, "cwd": project})
            assert ("SECRET" in said) == (project == other)
    assert home.call("load_skill", name="private-notes", agent=agent, dir=other)
    with pytest.raises(Refused, match="project's settings deny"):
        home.call("load_skill", name="private-notes", agent=agent, dir=strict)
    home.stop()
    with pytest.raises(SkillmemError, match="project's settings deny"):
        Fallback(home.paths, str(strict), agent).load("private-notes", None)
