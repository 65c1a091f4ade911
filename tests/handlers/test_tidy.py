import json
import os
import time

import pytest

from tests.support.evidence import used, write_history
from tests.support.plugins import ABOUT, add_kit, add_subagent, call_tool, record_session

pytestmark = pytest.mark.in_process


@pytest.fixture
def shop(home):
    """Three plugins. `use_busy` makes one of them a used one."""
    for name in ("busy", "idle", "spare"):
        add_kit(home, name)
    return home.add_project("shop")


def use_busy(home, shop):
    home.setup()
    call_tool(home, shop, "Skill", skill="busy:busy-skill-0")


def settings_file(home):
    return home.path / ".claude/settings.json"


def settings(home):
    return json.loads(settings_file(home).read_text())


def targets(home, action, *options):
    plan = home.json("tidy", "--dry-run", *options)
    return {step["target"] for step in plan if step["action"] == action}


@pytest.mark.parametrize(
    "save",
    [
        lambda data: json.dumps(data).encode(),
        lambda data: json.dumps(data, indent="\t").replace("\n", "\r\n").encode("utf-8-sig"),
        lambda data: json.dumps(
            data | {"permissions": {"deny": ["Read(.env)"]}}, indent=4
        ).encode(),
    ],
)
def test_it_takes_the_plan_and_undo_restores_the_bytes(home, shop, save):
    settings_file(home).write_bytes(save(settings(home)))
    use_busy(home, shop)
    call_tool(home, shop, "Agent", subagent_type="busy:busy-helper-0")
    call_tool(home, shop, "Skill", skill="simplify")
    before, plan = settings_file(home).read_bytes(), home.json("tidy", "--dry-run")
    assert home.call("tidy") == home.json("tidy") == plan
    assert "Nothing was changed" in home.ctl("tidy", input="n\n").stdout
    assert "add --yes" in home.ctl("tidy", env={"MAKELEVEL": "1"}, status=1).stderr
    assert settings_file(home).read_bytes() == before

    assert home.json("tidy", "--yes") == plan
    now = json.loads(settings_file(home).read_bytes())
    assert now["enabledPlugins"] == {
        "busy@market": True,
        "idle@market": False,
        "spare@market": False,
    }
    assert now["permissions"]["deny"][-1:] == ["Agent(busy:busy-helper-1)"]
    assert "dataviz" in now["skillOverrides"] and "simplify" not in now["skillOverrides"]
    assert {skill["skill_ref"].partition(":")[0] for skill in home.call("skills")} == {"busy"}
    assert "Nothing to tidy" in home.ctl("tidy").stdout
    assert home.call("cost")["tidied"] == sum(step["characters"] for step in plan)
    # Neither a pass of placing nor a restart takes these for switches of its own.
    home.call("consolidate"), home.stop(), home.start()
    assert json.loads(settings_file(home).read_bytes()) == now

    assert len(home.json("tidy", "--undo", "--dry-run")) == len(plan)
    assert f"Took back {len(plan)} changes" in home.ctl("tidy", "--undo").stdout
    assert settings_file(home).read_bytes() == before
    assert "nothing to take back" in home.ctl("tidy", "--undo").stdout


@pytest.mark.real_daemon
def test_uninstall_takes_it_all_back(home, shop):
    skill, before = home.add_skill("old"), settings_file(home).read_bytes()
    use_busy(home, shop)
    home.ctl("tidy", "--yes", "--dir", shop)
    home.ctl("tidy", "--yes")
    home.ctl("tidy", "--trash", "--only", "old", "--yes")
    assert not skill.exists()
    home.ctl("uninstall", "--yes")
    assert settings_file(home).read_bytes() == before
    assert skill.exists() and not (shop / ".claude").exists()


def test_in_one_project_only_the_uses_there_count(home, shop):
    use_busy(home, shop)
    blog, before = home.add_project("blog"), settings_file(home).read_bytes()
    call_tool(home, blog, "Skill", skill="idle:idle-skill-0")
    assert targets(home, "turn-off") == {"spare"}
    assert targets(home, "turn-off", "--dir", shop) == {"idle", "spare"}
    home.ctl("tidy", "--yes", "--dir", shop)
    local = json.loads((shop / ".claude/settings.local.json").read_text())
    assert local["enabledPlugins"] == {"idle@market": False, "spare@market": False}
    assert settings_file(home).read_bytes() == before
    assert [len(home.call("skills", dir=one)) for one in (shop, blog)] == [5, 15]
    assert home.json("tidy", "--undo", "--dir", blog) == []
    home.ctl("tidy", "--undo", "--dir", shop)
    assert not (shop / ".claude").exists()
    assert "in no project" in home.ctl("tidy", "--dir", home.path, status=1).stderr


def test_a_project_cannot_lead_it_to_another_file(home, shop):
    use_busy(home, shop)
    (elsewhere := home.root / "elsewhere").mkdir()
    (shop / ".claude").symlink_to(elsewhere)
    assert "leads out of the project" in home.ctl("tidy", "--yes", "--dir", shop, status=1).stderr
    assert not os.listdir(elsewhere)


def test_thirty_days_without_a_use(home, shop):
    now = time.time()
    write_history(
        home, used("idle:idle-skill-0", 31, now=now) + used("busy:busy-skill-0", 29, now=now)
    )
    home.setup()
    plan = {step["target"]: step["reason"] for step in home.json("tidy", "--dry-run")}
    assert "busy" not in plan and plan["idle"].startswith("unused for")
    assert plan["spare"] == "no known use"


def test_it_spares_what_is_new_pinned_or_used_only_through_a_subagent(home, shop):
    use_busy(home, shop)
    add_kit(home, "fresh")
    add_subagent(home.path / ".claude", "newcomer")
    home.call("pin", skill="idle:idle-skill-3")
    call_tool(home, shop, "Agent", subagent_type="spare:spare-helper-1")
    assert targets(home, "turn-off") == set()
    unlisted = targets(home, "unlist")
    assert "spare:spare-helper-0" in unlisted
    assert not {"newcomer", "fresh:fresh-helper-0", "spare:spare-helper-1"} & unlisted


def in_instructions(text):
    return lambda home, shop: (home.path / ".claude/CLAUDE.md").write_text(text)


def in_a_projects_instructions(home, shop):
    blog = home.add_project("blog", {"CLAUDE.md": "Start with /idle:idle-skill-1."})
    record_session(home, blog, {})


def in_a_used_skill_by_way_of_another(home, shop):
    folder = home.path / ".claude/plugins/cache/market/busy/skills"
    home.add_skill("busy-skill-0", into=folder, body="Then run `go-between`.")
    home.add_skill("go-between", body="Hand it to the idle-helper-0 subagent.")


def preloaded(home, shop):
    add_subagent(home.path / ".claude", "mine", extra="skills: [idle:idle-skill-1]\n")


def preloaded_in_a_project(home, shop):
    add_subagent(shop / ".claude", "ours", extra="skills: [idle:idle-skill-1]\n")


def pinned_by_a_team(home, shop):
    blog = home.add_project("blog", {".skillmem.toml": 'pins = ["idle:idle-skill-1"]\n'})
    record_session(home, blog, {})


def pinned_for_one_project(home, shop):
    home.start().ctl("pin", "idle:idle-skill-1", "--dir", home.add_project("blog"))


def needed_by_a_plugin(home, shop):
    manifest = home.path / ".claude/plugins/cache/market/busy/.claude-plugin/plugin.json"
    manifest.parent.mkdir()
    manifest.write_text(json.dumps({"name": "busy", "dependencies": ["idle"]}))


@pytest.mark.parametrize(
    "call_for",
    [
        in_instructions("Always use the idle-skill-2 skill."),
        in_instructions("Follow the idle plugin's rules."),
        in_instructions("Ask @agent-idle:idle-helper-1 first."),
        in_a_projects_instructions,
        in_a_used_skill_by_way_of_another,
        preloaded,
        preloaded_in_a_project,
        pinned_by_a_team,
        pinned_for_one_project,
        needed_by_a_plugin,
    ],
)
def test_it_spares_a_plugin_that_is_called_for(home, shop, call_for):
    # A plugin's own calls on itself spare nothing.
    spare = home.path / ".claude/plugins/cache/market/spare"
    add_subagent(spare, "own", extra="skills: spare:spare-skill-0\n")
    call_for(home, shop)
    use_busy(home, shop)
    assert targets(home, "turn-off") == {"spare"}


def test_it_spares_a_subagent_or_bundled_skill_that_instructions_name(home, shop):
    for name in ("planner", "tester"):
        add_subagent(home.path / ".claude", name)
    (home.path / ".claude/CLAUDE.md").write_text("Let planner go first, run tests, then /simplify.")
    use_busy(home, shop)
    assert targets(home, "unlist") & {"planner", "tester"} == {"tester"}
    assert targets(home, "name-only") & {"simplify", "run"} == {"run"}


@pytest.mark.parametrize(
    ("file", "text", "said"),
    [
        ("hooks/hooks.json", "{}", "hooks"),
        (".mcp.json", "{}", "an MCP server"),
        (".claude-plugin/plugin.json", '{"lspServers": {"go": {}}}', "a language server"),
    ],
)
def test_a_plugin_that_brings_more_needs_its_own_answer(home, shop, file, text, said):
    path = home.path / ".claude/plugins/cache/market/idle" / file
    path.parent.mkdir(exist_ok=True)
    path.write_text(text)
    use_busy(home, shop)
    shown = home.ctl("tidy", "--yes").stdout
    assert f"it also brings {said}" in shown and max(map(len, shown.splitlines())) <= 80
    assert home.json("tidy", "--yes", "--only", "idle") == []
    assert settings(home)["enabledPlugins"]["idle@market"] is True
    assert not any("idle" in rule for rule in settings(home)["permissions"]["deny"])
    home.ctl("tidy", input="y\n")
    assert settings(home)["enabledPlugins"]["idle@market"] is False


def test_with_no_agent_no_history_or_a_purged_one_yes_takes_nothing(make_home, home, shop):
    home.setup()
    assert "there is no history yet" in home.ctl("tidy", "--dry-run").stdout
    assert home.json("tidy", "--yes") == []
    call_tool(home, shop, "Skill", skill="busy:busy-skill-0")
    home.ctl("purge", "--yes")
    home.call("enable")
    assert "purged" in home.ctl("tidy", "--dry-run").stdout and home.json("tidy", "--yes") == []
    assert "No coding agent was found" in make_home().start().ctl("tidy").stdout


def test_what_the_user_turns_on_again_stays_on(home, shop):
    use_busy(home, shop)
    home.ctl("tidy", "--yes", "--only", "idle", "--only", "busy:busy-helper-0")
    mine = settings(home)
    del mine["enabledPlugins"]["idle@market"], mine["permissions"]["deny"]
    settings_file(home).write_text(json.dumps(mine))
    home.ctl("tidy", "--yes", "--only", "dataviz")
    assert "deny" not in settings(home)["permissions"]
    assert [step["target"] for step in home.json("tidy", "--undo")] == ["dataviz"]
    assert "idle@market" not in settings(home)["enabledPlugins"]
    assert "proposes nothing for 'busy'" in home.ctl("tidy", "--only", "busy", status=1).stderr
    assert "nothing named 'x'" in home.ctl("tidy", "--undo", "--only", "x", status=1).stderr


def test_undo_that_meets_a_broken_file_can_be_run_again(home, shop):
    use_busy(home, shop)
    before = settings_file(home).read_bytes()
    home.ctl("tidy", "--yes")
    tidied = settings_file(home).read_bytes()
    settings_file(home).write_bytes(tidied[:-5])
    assert "does not parse" in home.ctl("tidy", "--undo", status=1).stderr
    settings_file(home).write_bytes(tidied)
    home.ctl("tidy", "--undo")
    assert settings_file(home).read_bytes() == before


def test_skills_go_to_the_trash_one_by_one_and_come_back(home, shop):
    old = home.add_skill("old", "An old one.")
    shared = home.add_skill("shared", "One that an installer linked.", into=".agents/skills")
    (link := home.path / ".claude/skills/shared").symlink_to("../../.agents/skills/shared")
    (home.path / ".codex").mkdir()
    home.add_skill("copy", f"Job 0 of busy. {ABOUT}"), home.add_skill("daily")
    home.add_skill("outer"), home.add_skill("inner", into=".agents/skills/outer")
    home.add_skill("outer", into=".agents/skills")
    use_busy(home, shop)
    home.call("emit", skill="daily"), home.call("emit", skill="inner")
    assert targets(home, "trash") == set()
    plan = {step["target"]: step["reason"] for step in home.json("tidy", "--trash", "--dry-run")}
    assert plan.keys() == {"old", "shared", "copy"}
    assert plan["copy"] == "duplicate of busy:busy-skill-0"
    assert home.json("tidy", "--trash", "--yes") == []
    home.ctl("tidy", "--trash", input="".join("n\n" if ref == "copy" else "y\n" for ref in plan))
    assert not (old.exists() or shared.exists() or link.is_symlink())
    assert plan.keys() & {skill["skill_ref"] for skill in home.call("skills")} == {"copy"}

    home.add_skill("old", "A new one of that name.")
    assert "exists again" in home.ctl("tidy", "--undo", status=1).stderr
    assert os.readlink(link) == "../../.agents/skills/shared" and shared.exists()
    old.parent.rename(home.root / "away")
    home.ctl("tidy", "--undo")
    assert "An old one." in old.read_text()


def test_the_user_and_not_the_model_hears_once_how_to_get_a_skill_back(home, shop):
    use_busy(home, shop)
    home.ctl("tidy", "--yes")

    def reply(prompt, session="one"):
        payload = {"session_id": session, "cwd": shop, "prompt": prompt}
        return json.loads(home.hook("claude", "UserPromptSubmit", payload) or "{}")

    assert "systemMessage" not in reply("Fix the failing test.")
    told = reply("Please run idle-skill-3 on this.")
    assert "`skillmemctl tidy --undo --only idle`" in told.pop("systemMessage")
    assert "idle" not in json.dumps(told)
    assert "systemMessage" not in reply("Please run idle-skill-3 on this.")
    home.ctl("tidy", "--undo", "--only", "idle")
    assert settings(home)["enabledPlugins"]["spare@market"] is False
    assert "systemMessage" not in reply("Please run idle-skill-3 on this.", "two")
