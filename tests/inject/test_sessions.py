"""Settings hold constants, and each session hears of its own set through the hooks."""

import json
import re
import shutil
import subprocess
from collections import Counter
from pathlib import Path

import pytest

from skillmemd.settings.document import read_settings
from tests.inject.live import ALL, FRACTION, described_in, output_of
from tests.support.waiting import wait_for

pytestmark = pytest.mark.in_process
PROMPT = "UserPromptSubmit"


def test_each_session_and_its_subagents_get_their_own_project_s_set(live, scene):
    live = live()
    settings = read_settings(scene.claude)
    assert settings[FRACTION] == 0.0001 and "skillOverrides" not in settings
    for event in ("SessionStart", "SubagentStart"):
        assert described_in(live.told(event, "1", live.one)) == {"a", "b"}
        assert described_in(live.told(event, "2", live.two)) == {"c", "d"}


def test_thirty_sessions_in_three_projects_write_no_settings_file(live, scene):
    folders = (".gemini", ".copilot", ".codex", ".config/opencode", ".openclaw")
    scene.install(*folders)
    scene.add(" ".join(ALL), ".agents/skills")
    live = live(memory__rescore_interval="0.2s")
    projects = (live.one, live.two, live.home.add_project("three", {"package.json": "{}"}))

    def stamps():
        return {file: file.stat().st_ctime_ns for file in live.home.path.rglob("*")}

    before = stamps()
    assert scene.disabled()
    for number in range(30):
        agent, project = ("claude", "gemini", "codex")[number // 3 % 3], projects[number % 3]
        live.begin(f"{number}", project, agent)
        live.home.call("emit", skill="abcdef"[number % 6], dir=project, session=f"{number}")
        if number % 4:
            live.end(f"{number}", agent)
    live.ticks()
    assert stamps() == before


def test_ten_open_projects_make_no_opening_longer(live, scene):
    scene.add(" ".join(ALL), ".gemini/skills")
    live = live()

    def openings(session):
        return [live.told("SessionStart", session, live.one, name) for name in ("claude", "gemini")]

    alone, off = openings("first"), scene.disabled()
    for number in range(10):
        project = live.home.add_project(f"open{number}", {"Cargo.toml": "[package]\n"})
        live.use("cdef"[number % 4], project)
        live.begin(f"{number}", project)
    assert openings("last") == alone and scene.disabled() == off


def test_a_session_that_moves_hears_of_the_new_set_once(live):
    live = live()
    live.begin("s", live.one)
    assert live.told(PROMPT, "s", live.one, prompt="ok") == ""
    told = wait_for(lambda: live.told(PROMPT, "s", live.two, prompt="ok"))
    assert described_in(told) == {"c", "d"}
    for project in (live.two, live.one, live.two):
        assert live.told(PROMPT, "s", project, prompt="ok") == ""


@pytest.mark.parametrize("budget", [4000, 0])
def test_a_live_session_follows_the_timer_within_its_budget(live, budget):
    live = live(memory__rescore_interval="0.2s", routing__session_budget=budget)
    live.begin("s", live.one)
    live.use("e", live.one, times=6)
    live.ticks()
    assert described_in(live.told(PROMPT, "s", live.one, prompt="ok")) == (
        {"e"} if budget else set()
    )
    assert live.told(PROMPT, "s", live.one, prompt="ok") == ""


def test_descriptions_are_cut_and_a_large_set_fits_the_reply(scene):
    home = scene.home
    for number in range(80):
        home.add_skill(f"skill-{number}", '"quoted" 😀 word ' * 60)
    home.setup()
    for slots in (12, 60):
        home.configure({"memory.working_memory_max": slots})
        reply = home.hook("claude", "SessionStart", {"session_id": f"{slots}", "cwd": home.path})
        lines = output_of(reply)["additionalContext"].splitlines()[1:]
        assert len(lines) == slots and max(map(len, lines)) < 320
        assert len(reply.encode("utf-16")) // 2 < 9500


def test_descriptions_shrink_so_that_a_small_home_pays_no_more(scene):
    home = scene.home
    for number in range(14):
        home.add_skill(f"skill-{number}", "word " * 40)
    home.setup()
    (agent,) = home.call("status")["agents"]
    assert agent["visible"] == 12 and agent["listing_size"] <= agent["listing_size_without"]


def test_nothing_is_set_while_all_skills_fit_in_the_set(live, scene):
    live = live(memory__working_memory_max=6)
    assert FRACTION not in read_settings(scene.claude) and live.begin("s", live.one) == {}
    scene.add("g")
    wait_for(lambda: FRACTION in read_settings(scene.claude))


def test_a_fraction_of_the_user_s_wins_and_status_gives_its_cost(live, scene):
    scene.claude.write_text(json.dumps({FRACTION: 0.05}))
    live = live()
    assert read_settings(scene.claude)[FRACTION] == 0.05 and live.begin("s", live.one) == {}
    (agent,) = live.home.call("status")["agents"]
    assert f"{FRACTION} = 0.05" in agent["note"] and "characters a request" in agent["note"]


@pytest.mark.parametrize(
    ("file", "stop"),
    [("claude", {"disableAllHooks": True}), ("gemini", {"hooksConfig": {"enabled": False}})],
)
def test_an_agent_whose_hooks_stop_gets_its_own_list_back(live, scene, file, stop):
    live, settings = live(f".{file}/skills"), getattr(scene, file)

    def ours():
        return read_settings(settings).keys() & {FRACTION, "skills"}

    assert ours()
    scene.edit(lambda data: data.update(stop), settings)
    live.home.call("focus", dir=live.one)
    assert not ours()
    (row,) = (row for row in live.home.call("status")["agents"] if row["agent"] == file)
    assert next(iter(stop)) in row["note"]


def test_doctor_names_a_project_that_stops_the_hooks(live):
    live = live()
    (live.one / ".claude").mkdir()
    (live.one / ".claude/settings.local.json").write_text('{"disableAllHooks": true}')
    assert "settings.local.json" in live.home.ctl("doctor", cwd=live.one, status=1).stdout
    assert "disableAllHooks" not in live.home.ctl("doctor", cwd=live.two, status=None).stdout


def test_doctor_names_a_folder_that_gemini_cli_does_not_trust(live, scene):
    live = live(".gemini/skills")
    rules = {str(live.one.parent): "DO_NOT_TRUST", str(live.two): "TRUST_FOLDER"}
    scene.gemini.with_name("trustedFolders.json").write_text(json.dumps(rules))
    for project, named in ((live.one, True), (live.two, False)):
        said = live.home.ctl("doctor", "--json", cwd=project, status=None).stdout
        assert ("have not trusted" in said) == named


def test_skills_that_are_off_are_named_first_and_again_after_compaction(live, scene, tmp_path):
    scene.add("foreign")
    live = live(".gemini/skills")
    opening = live.told("SessionStart", "s", live.two, "gemini")
    names = opening.rpartition(": ")[2].split(", ")
    assert scene.disabled() <= {*names, *described_in(opening)} and names[-1] == "foreign"

    def after(trigger, row):
        transcript = tmp_path / "chat.jsonl"
        transcript.write_text("{}\n")
        live.told(
            "PreCompress", "s", live.two, "gemini", trigger=trigger, transcript_path=transcript
        )
        transcript.write_text("{}\n" + json.dumps({"content": row}) + "\n")
        return live.told("BeforeAgent", "s", live.two, "gemini", prompt="ok")

    assert after("auto", "An ordinary answer.") == ""
    assert after("auto", "Got it. Thanks for the additional context!") == opening
    assert after("manual", "") == opening


def test_copilot_is_briefed_again_after_compaction(live):
    live = live(".copilot/skills")

    def call(event):
        reply = live.home.hook(
            "copilot", event, {"sessionId": "s", "cwd": live.two, "prompt": "ok"}
        )
        return json.loads(reply or "{}").get("additionalContext", "")

    opening = call("sessionStart")
    assert opening and call("userPromptSubmitted") == call("preCompact") == ""
    assert call("userPromptSubmitted") == opening


def test_codex_and_openclaw_lose_only_blocked_skills_and_hear_only_of_earned_ones(live, scene):
    scene.install(".codex", ".openclaw")
    live = live(".agents/skills", memory__working_memory_max=5)
    files = (scene.home.path / ".codex/config.toml", scene.home.path / ".openclaw/openclaw.json")
    assert not any("skills" in read_settings(file) for file in files)
    earned = {
        row["skill_ref"]
        for row in live.home.call("scores", dir=live.one)
        if row["status"] == "active"
    }
    assert described_in(live.told("SessionStart", "s", live.one, "codex")) == earned
    assert 2 <= len(earned) < 5
    live.home.call("block", skills=["f"])
    assert [read_settings(file)["skills"] for file in files] == [
        {"config": [{"name": "f", "enabled": False}]},
        {"entries": {"f": {"enabled": False}}},
    ]


def test_codex_s_reply_is_budgeted_in_bytes(scene):
    home = scene.home
    scene.install(".codex")
    names = [f"skill-{number}" for number in range(12)]
    for name in names:
        home.add_skill(name, "翻訳" * 200, into=".agents/skills")
    home.setup()
    home.call("pin", skills=names)
    reply = home.hook("codex", "SessionStart", {"session_id": "s", "cwd": home.path})
    text = output_of(reply)["additionalContext"]
    assert described_in(text) and len(text) < len(text.encode()) <= 1500


def test_one_pass_reads_each_settings_file_and_the_manifest_once(live, scene, monkeypatch):
    scene.add(" ".join(ALL), ".gemini/skills")
    live, reads = live(), Counter()
    read_bytes = Path.read_bytes
    monkeypatch.setattr(
        Path,
        "read_bytes",
        lambda p: reads.update([p.name if p.name == "manifest.json" else p]) or read_bytes(p),
    )
    off = scene.disabled()
    reads.clear()
    live.home.call("rate", skill=min(off), rating=5)
    # The one that changes is read again just before its rename.
    assert [reads[file] for file in (scene.claude, scene.gemini, "manifest.json")] == [1, 2, 1]
    assert scene.disabled() != off


@pytest.mark.real_daemon
@pytest.mark.parametrize("gone", ["daemon", "installation", "python"])
def test_without_the_daemon_the_hook_prints_the_last_briefing(live, scene, gone):
    live = live(".gemini/skills")
    home, off = live.home, scene.disabled()
    home.stop()
    for link in {"installation": ["installed"], "python": ["python"]}.get(gone, ()):
        (home.paths.bin / link).unlink()
        (home.paths.bin / link).symlink_to(home.root / "deleted")
    (group,) = read_settings(scene.gemini)["hooks"]["SessionStart"]
    command = [shutil.which("sh"), "-c", group["hooks"][0]["command"]]
    reply = subprocess.run(command, env=home.env, input=b"{}", capture_output=True, check=True)
    text, notice = (
        output_of(reply.stdout)["additionalContext"],
        json.loads(reply.stdout).get("systemMessage"),
    )
    assert off <= set(text.replace(",", " ").replace(":", " ").split()) and not home.pid()
    if gone == "daemon":
        assert notice is None
    else:
        assert "skillmemctl uninstall" in notice and "skills.disabled" in notice
        folder = home.path / ".gemini/skills"
        for name in off:
            generic = name in described_in(text) and f"{folder}/NAME/SKILL.md" in text
            assert generic or f"{folder}/{name}/SKILL.md" in text


def test_with_a_damaged_manifest_skills_that_are_off_are_still_named(live, scene):
    live = live(".gemini/skills")
    live.home.stop()
    (live.home.paths.state / "manifest.json").write_text("{")
    live.home.start()
    words = re.findall(r"\w+", live.told("SessionStart", "s", live.two, "gemini"))
    assert scene.disabled() and scene.disabled() <= set(words)
