"""What the MCP server costs each agent session, and the daemon once."""

from tests.benchmarks.measure import BARE_PYTHON, Row, megabytes, ratio, runner, scratch_home
from tests.support.reference import install_real_skills
from tests.support.relay import Relay


def run():
    with scratch_home() as home:
        names = install_real_skills(home.path / ".claude/skills", 300)
        project = home.add_project("shop", {"go.mod": "module shop\n"})
        home.setup()
        home.call("index", wait=True)
        options = {"cwd": project, "program": [home.paths.bin / "skillmemctl"]}
        cold = megabytes(home.pid())
        home.call("mcp", message="{}")
        for modern, version in ((False, "2025-11-25"), (True, "2026-07-28")):

            def session(modern=modern):
                with Relay(home, modern=modern, **options) as relay:
                    assert relay.tools()

            taken = ratio(session, runner(BARE_PYTHON, home))
            yield Row(f"Start, list the tools and end, protocol {version} / bare Python", taken, 15)
        yield Row("The SDK in the daemon", megabytes(home.pid()) - cold, None, "MB")
        with Relay(home, **options) as relay:
            for name in names:
                relay.use("search_skills", query=name)
                relay.use("load_skill", name=name)
            yield Row("A session's relay, after 600 calls", megabytes(relay.process.pid), 20, "MB")
            home.kill()
            relay.use("load_skill", name=names[0])
            yield Row("The same, with the daemon dead", megabytes(relay.process.pid), None, "MB")
