"""A marketplace of plugins on disk, as Claude Code and Codex read one."""

import json


def write_marketplace(home, plugins, *, entries=()):
    """`plugins` maps each name to its skills' descriptions. `entries` are listed as they are."""
    market = home.root / "marketplace"
    manifests = {}
    for name, skills in plugins.items():
        manifests[market / name / ".claude-plugin/plugin.json"] = {"name": name}
        for skill, description in skills.items():
            home.add_skill(skill, description, into=market / name / "skills")
    listed = [*({"name": name, "source": f"./{name}"} for name in plugins), *entries]
    owner = {"name": "Test"}
    whole = {"name": "bazaar", "owner": owner, "plugins": listed}
    for file, manifest in (manifests | {market / ".claude-plugin/marketplace.json": whole}).items():
        file.parent.mkdir(parents=True, exist_ok=True)
        file.write_text(json.dumps(manifest))
    return market


def add_marketplace(home, plugins, **options):
    """As `claude plugin marketplace add` leaves it."""
    market = write_marketplace(home, plugins, **options)
    known = home.path / ".claude/plugins/known_marketplaces.json"
    known.parent.mkdir(parents=True, exist_ok=True)
    known.write_text(json.dumps({"bazaar": {"installLocation": str(market)}}))
    return market
