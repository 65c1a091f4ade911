"""Real agents in several projects: settings stay still, and each session has its own set."""

import json
import subprocess
from contextlib import ExitStack, contextmanager

from tests.support.reference import strings_in
from tests.support.stage import Stage

STREAM = ("-p", "--verbose", "--input-format", "stream-json", "--output-format", "stream-json")


@contextmanager
def conversation(stage, project, *steps, flags=()):
    """Claude Code, open between prompts. Gives a function from a prompt to its last request."""
    home, requests = stage.home, stage.home.root / f"requests-in-{project.name}.jsonl"
    options = ("--interactive", "--approve", *steps, "--", *STREAM, *flags)
    command = stage.rig.command("claude", home, project, requests, *options)
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    with subprocess.Popen(command, env=home.env, text=True, **pipes) as process:

        def say(prompt):
            message = {"type": "user", "message": {"role": "user", "content": prompt}}
            print(json.dumps(message), file=process.stdin, flush=True)
            assert any(json.loads(line)["type"] == "result" for line in process.stdout)
            rows = [
                row for row in map(json.loads, requests.read_bytes().splitlines()) if row["main"]
            ]
            return "\n".join(strings_in(rows[-1]["body"]))

        yield say
        process.communicate()


def projects_with_own_sets(stage, count):
    names, sets = stage.ordinary(stage.names), {}
    for number in range(count):
        project = stage.home.add_project(f"project{number}", {"go.mod": "module p\n"})
        stage.use([names[(number * 12 + slot) % len(names)] for slot in range(12)], project)
        sets[project] = set(stage.home.call("working_set", dir=project))
    assert len(set(map(frozenset, sets.values()))) == count
    return sets


def test_thirty_sessions_in_three_projects_write_no_settings_file(rig, home):
    claude, gemini, codex = stages = [Stage(rig, home, n) for n in ("claude", "gemini", "codex")]
    home.configure({"memory.rescore_interval": "2s"})
    home.setup()
    sets = projects_with_own_sets(claude, 3)

    def stamps():
        return [stage.settings.stat().st_ctime_ns for stage in stages]

    before = stamps()
    for stage in [claude] * 8 + [gemini, codex]:
        for project, members in sets.items():
            first = stage.turn("hello", project=project).first
            assert stage is codex or members <= stage.described_in(first)
    assert stamps() == before


def test_ten_open_projects_make_no_request_larger(rig, home):
    claude, _ = stages = [Stage(rig, home, name) for name in ("claude", "gemini")]
    home.setup()
    here, *others = projects_with_own_sets(claude, 11)

    def sizes():
        return [len(stage.turn("hello", project=here).first) for stage in stages]

    alone = sizes()
    with ExitStack() as running:
        for project in others:
            running.enter_context(conversation(claude, project))("hello")
        assert home.call("status")["sessions"] == len(others)
        assert all(now <= before for now, before in zip(sizes(), alone, strict=True))


def test_a_session_that_changes_project_gets_the_new_set_with_its_next_prompt(rig, home):
    stage = Stage(rig, home, "claude")
    home.setup()
    (one, first_set), (two, second_set) = projects_with_own_sets(stage, 2).items()
    with conversation(stage, one, "--shell", f"cd {two}", flags=("--add-dir", two)) as say:
        described = stage.described_in(say("hello"))
        assert first_set <= described and not second_set & described
        assert second_set <= stage.described_in(say("go on"))
