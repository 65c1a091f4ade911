import os
import shutil

import psutil
import pytest

from tests.routing.library import CHAT, PROMPTS, refs, stock
from tests.support.home import Refused
from tests.support.waiting import wait_for


def test_commands_find_the_skill_and_stay_silent_on_chat(home):
    files = stock(home)
    home.start()
    for name, prompt in PROMPTS.items():
        assert refs(home.call("suggest", prompt=prompt)) == [name]
    for prompt in CHAT:
        assert home.call("suggest", prompt=prompt) == []
    rows = home.json("search", "write", "Go", "tests", "--limit", 2)
    assert refs(rows) == ["go-tests", "sql-migrations"]
    assert rows[0]["path"] == str(files["go-tests"]) and rows[0]["score"] > rows[1]["score"]
    assert "pdf-forms" in home.ctl("suggest", "-", input=PROMPTS["pdf-forms"]).stdout
    assert "No skill fits" in home.ctl("suggest", "thanks").stdout
    state = home.json("index", "--wait")
    assert (state["skills"], state["embedded"], state["model"]) == (len(files), 0, None)
    assert "words only" in home.ctl("status").stdout


def test_every_part_of_a_skill_is_searched(home):
    stock(home)
    home.add_skill("zanzibar", "One.")
    home.add_skill("by-trigger", "Two.", extra="when_to_use: for quokka sightings\n")
    home.add_skill("by-body", "Three.", body="Calibrate the theodolites first.")
    home.add_skill("cafe", "Menus for a café in Zürich.")
    home.add_skill("invoices", "生成增值税发票并导出表格")
    home.add_skill("weather", "查询城市天气预报")
    home.add_skill("minutes", "会議の議事録を作成する")
    home.start()
    wanted = {
        "zanzibar": "zanzibar",
        "Quokka": "by-trigger",
        "theodolite calibration": "by-body",
        "ZURICH": "cafe",
        "发票": "invoices",
        "議事録を書いて": "minutes",
    }
    assert {query: refs(home.call("search", query=query))[0] for query in wanted} == wanted
    assert refs(home.call("suggest", prompt="请帮我生成一张增值税发票")) == ["invoices"]
    assert home.call("suggest", prompt="好的，继续") == []


def test_chinese_grammar_and_manners_count_for_nothing(home):
    stock(home)
    home.add_skill("posts", "撰写小红书笔记。例如：请帮我写一下这个产品的介绍")
    home.add_skill("weekly", "生成工作周报，总结本周进展")
    home.add_skill("http", "调试请求")
    home.start()
    assert refs(home.call("suggest", prompt="请帮我写一下这个星期的工作周报")) == ["weekly"]
    for chat in ("请帮我看一下", "帮我写一下这个", "好的，谢谢"):
        assert home.call("suggest", prompt=chat) == []
    assert refs(home.call("search", query="请求")) == ["http"]


def test_a_disclaimer_draws_no_prompt_and_a_phrase_does(home):
    home.add_skill("one", "Edit spreadsheets. Do not use for slide decks.")
    home.add_skill("two", "Plan a load test; write a report.")
    home.add_skill("three", "Load a report; write a plan, test.")
    home.start()
    assert home.call("search", query="slide decks") == []
    assert refs(home.call("search", query="load test")) == ["two", "three"]


def test_the_index_follows_the_catalog(home):
    files = stock(home)
    home.start()

    def found(query):
        return refs(home.call("search", query=query))

    home.add_skill("origami", "Fold paper cranes.", into=home.paths.library)
    wait_for(lambda: found("paper cranes") == ["origami"])
    home.add_skill("origami", "Fold paper cranes.", body="Or a kusudama.", into=home.paths.library)
    wait_for(lambda: found("kusudama") == ["origami"])
    shutil.rmtree(files["bread-baking"].parent)
    wait_for(lambda: found("sourdough") == [])


def test_an_edit_or_a_removal_shows_in_the_very_next_answer(home):
    stock(home)
    home.start()
    for number in range(30):
        words = f"fold{number} crane{number}"
        file = home.add_skill("origami", words, into=home.paths.library)
        assert refs(home.call("search", query=words)) == ["origami"]
        home.add_skill("origami", f"{words} kusudama{number}", into=home.paths.library)
        assert refs(home.call("suggest", prompt=f"kusudama{number}")) == ["origami"]
        file.unlink()
        assert home.call("search", query=words) == []


def test_an_edit_shows_in_the_very_next_answer_of_a_larger_library(home):
    for number in range(60):
        home.add_skill(f"job-{number}")
    home.start()
    for number in range(20):
        file = home.add_skill(f"job-{number}", f"kusudama{number}")
        assert refs(home.call("search", query=f"kusudama{number}")) == [f"job-{number}"]
        file.write_text(file.read_text().replace("kusudama", "crane"))
        assert home.call("search", query=f"kusudama{number}") == []


def test_indexing_in_the_child_is_no_use_and_leaves_no_process(home):
    for number in range(40):
        home.add_skill(f"skill-{number}", f"About topic{number}.")
    home.start()
    assert refs(home.call("search", query="topic17")) == ["skill-17"]
    assert psutil.Process(home.pid()).children() == []
    home.stop()
    assert home.start().call("events") == []


def test_withheld_skills_are_found_by_people_and_never_suggested(home):
    stock(home)
    home.add_skill("deploy", "Deploy to production.", extra="disable-model-invocation: true\n")
    home.add_skill("muted", "Tune a harpsichord.")
    (home.path / ".claude/settings.json").write_text('{"skillOverrides": {"muted": "off"}}')
    home.start().ctl("block", "pdf-forms")
    withheld = {
        "pdf-forms": PROMPTS["pdf-forms"],
        "deploy": "deploy to production",
        "muted": "tune my harpsichord",
    }
    for name, prompt in withheld.items():
        assert refs(home.call("search", query=prompt))[0] == name
        assert name not in refs(home.call("suggest", prompt=prompt))
        assert name not in refs(home.call("search", query=prompt, for_model=True))


def test_a_projects_own_skill_is_offered_only_there(home):
    stock(home)
    shop, blog = home.add_project("shop"), home.add_project("blog")
    home.add_skill("refunds", "Issue refunds to shoppers.", into=shop / ".claude/skills")
    (home.path / ".claude").mkdir()
    home.start()
    assert refs(home.call("suggest", prompt="issue refunds", dir=shop)) == ["shop/refunds"]
    assert home.call("search", query="issue refunds", dir=blog) == []
    assert home.call("search", query="issue refunds") == []


def test_use_and_ratings_settle_ties_and_nothing_more(home):
    stock(home)
    twins = [f"twin-{letter}" for letter in "bcefghjk"]
    for name in twins:
        home.add_skill(name, "Tune a harpsichord.", body="Slowly.")
    home.start()
    tied = refs(home.call("search", query="tune the harpsichord"))
    assert sorted(tied) == twins != tied
    home.ctl("rate", tied[-1], 5)
    home.call("emit", skill=tied[-1])
    assert refs(home.call("suggest", prompt="tune the harpsichord"))[0] == tied[-1]
    assert refs(home.call("suggest", prompt="tune the Kubernetes Helm chart"))[0] == "helm-charts"


def test_a_stored_index_is_reused_and_a_damaged_one_rebuilt(home):
    stock(home)
    before = home.start().call("search", query="write tests")
    home.stop()
    (segment,) = home.paths.cache.glob("words-*/*")
    written = segment.stat().st_mtime_ns
    assert home.start().call("search", query="write tests") == before
    assert segment.stat().st_mtime_ns == written
    home.stop()
    segment.write_bytes(segment.read_bytes()[:-24] + os.urandom(24))
    assert home.start().call("search", query="write tests") == before


def test_an_unwritable_cache_is_reported_and_saved_once_it_can_be(home):
    stock(home)
    home.configure({"memory.rescore_interval": "1s"})
    home.paths.cache.write_text("a file where the folder should be")
    home.start()
    assert refs(home.call("search", query="sourdough")) == ["bread-baking"]
    assert any("answers from memory" in problem for problem in home.call("status")["problems"])
    home.paths.cache.unlink()
    wait_for(lambda: home.call("status")["problems"] == [])
    assert list(home.paths.cache.glob("words-*/*")) and list(home.paths.cache.glob("catalog-*"))


def test_a_folder_name_that_is_no_text_spoils_nothing_else(home):
    stock(home)
    odd = home.paths.library / os.fsdecode(b"caf\xe9")
    shutil.copytree(home.paths.library / "go-tests", odd)
    assert refs(home.start().call("search", query="sourdough")) == ["bread-baking"]
    assert home.call("status")["problems"] == []


def test_an_empty_library_and_wrong_requests(home):
    home.start()
    assert home.call("search", query="anything") == home.call("suggest", prompt="") == []
    assert home.call("index", wait=True)["skills"] == 0
    with pytest.raises(Refused, match="limit"):
        home.call("search", query="x", limit=0)
    with pytest.raises(Refused, match="never goes to the network"):
        home.call("index", download=True)
