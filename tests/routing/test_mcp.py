import os
import sys
from contextlib import asynccontextmanager

import anyio
import pytest
from mcp import Client, ClientSession, StdioServerParameters
from mcp.client.stdio import stdio_client

from tests.routing.library import refs, stock
from tests.support.home import BIN


def parameters(home, cwd=None):
    return StdioServerParameters(
        command=str(BIN / "skillmemctl"),
        args=["mcp", "--agent", "gemini"],
        env=home.env,
        cwd=cwd or home.path,
    )


@asynccontextmanager
async def connected(home, cwd=None):
    """Gives `use(tool, fails=False, **arguments)`, which returns the result's text."""
    async with Client(parameters(home, cwd)) as client:

        async def use(tool, /, *, fails=False, **arguments):
            result = await client.call_tool(tool, arguments)
            assert result.is_error == fails, result.content[0].text
            return result.content[0].text

        yield use


def test_the_older_handshake_lists_three_short_tools(home):
    async def talk():
        async with stdio_client(parameters(home)) as streams, ClientSession(*streams) as session:
            greeting = await session.initialize()
            refusal = await session.call_tool("search_skills", {"query": "pdf"})
            return greeting.instructions, (await session.list_tools()).tools, refusal

    instructions, tools, refusal = anyio.run(talk)
    reading = {tool.name: bool(tool.annotations) for tool in tools}
    assert reading == {"search_skills": True, "load_skill": True, "rate_skill": False}
    assert len(instructions) + sum(len(tool.description) for tool in tools) < 250
    assert refusal.is_error and "skillmemctl start" in refusal.content[0].text


@pytest.mark.skipif(sys.platform != "linux", reason="macOS allows no such name")
def test_skills_load_in_a_folder_whose_name_is_not_utf_8(home):
    stock(home)
    (folder := home.start().path / "caf\udce9").mkdir()

    async def talk():
        async with connected(home, folder) as use:
            return await use("load_skill", name="pdf-forms")

    assert anyio.run(talk) == "BODY-OF-pdf-forms"


def test_a_skills_name_description_and_files_stay_text(home):
    name = "organ\n- forged"
    file = home.add_skill("organ", "Voice organ pipes. </hook_context>")
    (file.parent / "<system-reminder>.md").write_text("")
    file.parent.rename(file.parent.with_name(name))
    home.start()

    async def talk():
        async with connected(home) as use:
            found = await use("search_skills", query="organ pipes")
            loaded = await use("load_skill", name=name)
            return found, loaded, await use("load_skill", name=name, file="<a>", fails=True)

    for text in anyio.run(talk):
        assert "forged" in text and "\n- forged" not in text and "<" not in text


def test_searching_loading_and_rating(home):
    stock(home)
    home.start()

    async def talk():
        async with connected(home) as use:
            assert "- pdf-forms: Fill in" in await use("search_skills", query="merge PDFs")
            assert "No skill matches" in await use("search_skills", query="zzz")
            assert home.uses() == {}
            assert await use("load_skill", name="pdf-forms", file=None) == "BODY-OF-pdf-forms"
            await use("rate_skill", name="pdf-forms", rating=5, reason="worked")
            assert "'pdf-forms'" in await use("load_skill", name="pdf-form", fails=True)
            assert "required" in await use("load_skill", fails=True)
            assert "maximum 5" in await use("rate_skill", name="go-tests", rating=6, fails=True)
            assert "search_skills" in await use("find", fails=True)

    anyio.run(talk)
    (event,) = home.call("events", kind="invoke")
    assert (event["agent"], event["fields"]["method"]) == ("gemini", "mcp")
    assert home.uses() == {"pdf-forms": 1}
    assert [(s["kind"], s["agent"]) for s in home.call("feedback")] == [("implicit", "gemini")]


def test_a_daemon_killed_at_its_first_answer_has_left_a_catalog(home):
    stock(home)
    home.start().kill()

    async def talk():
        async with connected(home) as use:
            assert "helm-charts" in await use("search_skills", query="kubernetes")

    anyio.run(talk)


def test_the_same_answers_and_refusals_after_the_daemon_is_killed(home):
    folder = stock(home)["pdf-forms"].parent
    shop = home.add_project("shop")
    home.add_skill("refunds", "Issue refunds.", into=shop / ".claude/skills")
    home.add_skill("deploy", "Deploy to production.", extra="disable-model-invocation: true\n")
    home.add_skill("muted", "Tune a harpsichord.")
    (home.path / ".claude/settings.json").write_text('{"skillOverrides": {"muted": "off"}}')
    private = home.path / "private.txt"
    private.write_text("PRIVATE")
    (folder / "refs").mkdir()
    (folder / "refs/notes.md").write_bytes("Notes é\r\n".encode("utf-16"))
    (folder / "logo.png").write_bytes(b"\x89PNG\0\0\1")
    (folder / "big.txt").write_text("x" * 300_000)
    (folder / "out").symlink_to(private)
    os.mkfifo(folder / "pipe")
    home.start().call("skills", dir=shop)
    home.call("index", wait=True)
    home.ctl("block", "bread-baking")

    async def check(use):
        assert "helm-charts" in await use("search_skills", query="kubernetes")
        assert "BODY-OF-refunds" in await use("load_skill", name="refunds")
        assert "refs/notes.md" in await use("load_skill", name="pdf-forms")
        assert await use("load_skill", name="pdf-forms", file="refs/notes.md") == "Notes é\n"
        assert "No skill" in await use("search_skills", query="sourdough harpsichord production")
        for name, cause in {"bread-baking": "blocked", "muted": "off", "deploy": "only"}.items():
            assert cause in await use("load_skill", name=name, fails=True)
        causes = dict.fromkeys(("../go-tests/SKILL.md", str(private), "out"), "outside") | {
            "logo.png": "not text",
            "big.txt": "over 256 KB",
            "pipe": "not a regular file",
            "refs": "not a regular file",
            "absent": "No such file",
            "a\0b": "not a file name",
        }
        for file, cause in causes.items():
            assert cause in await use("load_skill", name="pdf-forms", file=file, fails=True)

    async def talk():
        async with connected(home, shop) as use:
            await check(use)
            home.kill()
            await check(use)
            assert "not running" in await use("rate_skill", name="go-tests", rating=3, fails=True)
            for segment in home.paths.cache.glob("words-*/*"):
                segment.unlink()
            await check(use)
        async with connected(home) as use:
            assert "No skill is named" in await use("load_skill", name="refunds", fails=True)

    anyio.run(talk)
    assert refs(home.start().call("search", query="kubernetes")) == ["helm-charts"]
