import shlex
import time

import pytest

from tests.support.evidence import used, write_history
from tests.support.plugins import add_kit, add_subagent

pytestmark = pytest.mark.in_process


def idle_for_weeks(home, refs, *others):
    """Skills that were last used 45 days ago."""
    write_history(home, [*(e for ref in refs for e in used(ref, 45, now=time.time())), *others])
    home.setup()


def kit(home, name, skills, subagents=0):
    add_kit(home, name, skills=skills, subagents=subagents)
    return [f"{name}:{name}-skill-{number}" for number in range(skills)]


def commands(home):
    return list(dict.fromkeys(row["command"] for row in home.json("recommend")))


def follow(home):
    for command in commands(home):
        home.ctl(*shlex.split(command)[1:])


def test_a_plugin_is_one_group_with_one_command_and_the_largest_gain_is_first(home):
    small, large, mixed = kit(home, "small", 3), kit(home, "large", 30, 5), kit(home, "mixed", 3)
    hooked = kit(home, "hooked", 2)
    hooks = home.path / ".claude/plugins/cache/market/hooked/hooks/hooks.json"
    hooks.parent.mkdir()
    hooks.write_text("{}")
    lately = used(mixed[0], 1, now=time.time())
    idle_for_weeks(home, [*small, *large, *mixed[1:], *hooked], *lately)
    first, second, *rest = commands(home)
    assert [first, second] == [f"skillmemctl tidy --yes --only {n}" for n in ("large", "small")]
    assert set(rest) == {"skillmemctl block hooked", f"skillmemctl block {' '.join(mixed[1:])}"}
    gains = {row["group"]: row["saves"] for row in home.json("recommend")}
    plan = {step["target"]: step["characters"] for step in home.json("tidy", "--dry-run")}
    # Claude Code goes on listing a plugin's skill that is blocked.
    assert gains == {"large": plan["large"], "small": plan["small"], "hooked": 0, "mixed": 0}
    lines = home.ctl("recommend").stdout.splitlines()
    assert len(lines) <= 18 and max(map(len, lines)) <= 80
    follow(home)
    assert home.call("recommend") == []


def test_no_advice_breaks_a_preload_or_a_slash_command(home):
    own, plugins = ["idle", "typed", "preloaded", "named", "in-project"], kit(home, "kit", 3)
    for name in own:
        home.add_skill(name)
    claude, shop = home.path / ".claude", home.add_project("shop")
    (claude / "commands").mkdir()
    (claude / "commands/ship.md").write_text("---\ndescription: Ship it.\n---\nShip.\n")
    (claude / "CLAUDE.md").write_text("Always use the `named` skill.\n")
    add_subagent(claude, "mine", extra="skills: [preloaded]\n")
    add_subagent(shop / ".claude", "ours", extra="skills: [in-project]\n")
    add_subagent(claude / "plugins/cache/market/kit", "its", extra=f"skills: [{plugins[0]}]\n")
    [typed] = used("typed", 50, now=time.time())
    typed.fields["trigger"] = "slash"
    idle_for_weeks(home, [*own, *plugins, "ship"], typed)
    home.call("rate", skill="preloaded", stars=1)
    advice = home.json("recommend", cwd=shop)
    assert {row["command"] for row in advice} == {
        "skillmemctl block idle",
        f"skillmemctl block {' '.join(plugins[1:])}",
    }


def test_the_list_stays_short_and_its_pins_fit_the_set(home):
    names = [f"own-{number}" for number in range(60)]
    for name in names:
        home.add_skill(name)
    plugins = [ref for number in range(8) for ref in kit(home, f"kit{number}", 2)]
    rising = [e for name in names[:20] for e in used(name, 1, times=4, now=time.time())]
    idle_for_weeks(home, [*names[20:], *plugins], *rising)
    home.call("pin", skills=names[:5])
    assert len(commands(home)) == 6
    assert sum(row["kind"] == "promote" for row in home.json("recommend")) == 7
    follow(home)
