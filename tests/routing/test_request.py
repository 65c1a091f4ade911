"""Only what a person typed is heard."""

import random

import pytest

from skillmemd.model import Skill
from skillmemd.routing.names import Names
from skillmemd.routing.request import typed, without_pasted

ASK = "merge the two PDF files"


@pytest.mark.parametrize(
    "prompt",
    [
        f"<some_front_end>\nHelm charts\n</some_front_end>\n\n{ASK}",
        f'<a-b kind="x">Helm</a-b><notes>charts</notes>{ASK}',
        f"{ASK} <made-up-reminder>Helm <b>charts</b></made-up-reminder>",
        f"{ASK}\r\n<context>\r\nHelm charts\r\n</context>",
        f"<user_info>Helm charts</user_info>\n<user_query>\n{ASK}\n</user_query>",
        f"<task>{ASK}</task>",
        f"# Context from my editor:\n## Open tabs:\n- helm.md\n\n## My request for you:\n{ASK}",
        f"{ASK}\n--- Attached files ---\nHelm charts\n--- End of files ---",
        f"[Image #1] {ASK} [Pasted text #2 +40 lines]",
        f"<big_note>{'Helm charts ' * 20_000}</big_note>{ASK}",
    ],
    ids=range(10),
)
def test_wrappers_of_any_name_are_taken_off(prompt):
    assert typed(prompt) == ASK


@pytest.mark.parametrize(
    "prompt",
    [
        '<job-done id="3">\n<summary>Helm charts</summary>\n</job-done>\n<job-done>2</job-done>',
        "<cut_short>\nHelm charts and",
        "Carry out this plan: Helm charts",
        "<front_end>x</front_end>\nCarry out this plan: Helm charts",
    ],
)
def test_a_turn_that_nobody_typed_is_empty(prompt):
    assert typed(prompt, ("Carry out this plan:",)) == ""


@pytest.mark.parametrize(
    "prompt",
    ["<my-button> loses its focus", "why is <b>this</b> bold?", "is Vec<T> < 3 or > 4?"],
)
def test_markup_that_a_person_talks_about_stays(prompt):
    assert typed(prompt) == prompt


@pytest.mark.parametrize(
    "pasted",
    [
        "```\nhelm charts are here\n```",
        "2031-01-02 10:00:01 the helm chart was not found",
        "ERROR the helm chart was not found",
        'Traceback (most recent call last):\n  File "helm.py", line 3\n    load the chart',
        "def chart(helm):\n    return helm.chart\nchart = deploy(helm, {'a': 1});",
        "\n".join(f"worker {n} could not find the helm chart" for n in range(6)),
        "$ helm install the chart",
    ],
)
def test_pasted_code_and_logs_give_way_to_the_request(pasted):
    assert without_pasted(f"{ASK}\n{pasted}") == without_pasted(f"{pasted}\n\n{ASK}") == ASK
    assert without_pasted(pasted) == pasted


def test_a_link_is_no_request():
    assert without_pasted("https://example.com/helm/charts") == ""
    assert without_pasted(f"https://example.com/helm/charts {ASK}") == ASK


def test_a_list_and_other_scripts_are_no_paste():
    text = "\n".join(["合并这些文件", *(f"- add the {word} page" for word in "abcdef")])
    assert without_pasted(text) == text


def test_any_text_gives_only_its_own_words():
    pieces = ["<a_b>", "</a_b>", "<task>", "<", ">", "\n", "```", "--- x ---", "--- end", " word "]
    chance = random.Random(0)
    for _ in range(2000):
        prompt = "".join(chance.choices(pieces, k=chance.randrange(14)))
        assert without_pasted(typed(prompt)).count("word") <= prompt.count("word")
        assert "word" in without_pasted(typed(f"word\n{prompt}"))


@pytest.mark.parametrize(
    ("text", "named"),
    [
        ("use pdf-forms, then `kit:ship-it`.", ["pdf-forms", "kit:ship-it"]),
        ("Ship-It please", ["kit:ship-it"]),
        ("with the PDF forms skill", ["pdf-forms"]),
        ("用pdf-forms合并", ["pdf-forms"]),
        ("then /release", ["project/release"]),
        ("run $release", ["project/release"]),
        ("use the skill release", ["project/release"]),
        ("release the lock on the pdf forms", []),
        ("after the release, skill up", []),
        ("see src/pdf-forms, pdf-forms/x, pdf-forms.md, my-pdf-forms and /release/notes", []),
    ],
)
def test_a_name_is_told_from_an_everyday_word_and_a_path(text, named):
    refs = ["pdf-forms", "kit:ship-it", "project/release"]
    names = Names([Skill(ref, ref, "", "") for ref in refs])
    assert [refs[place] for place in names.find(text)] == named


def test_all_the_words_of_a_name_count_unless_all_are_everyday():
    refs = ["pdf-forms", "kit:helm-charts", "project/code-review"]
    names = Names([Skill(ref, ref, "", "") for ref in refs])
    assert names.scattered_in("fill the form in this PDF") == [0]
    assert names.scattered_in("a chart for Helm, as a PDF") == [1]
    assert names.scattered_in("review the code") == []


def test_a_path_leaves_only_its_extension_unless_it_is_a_skills():
    assert without_pasted("now fix the bug in @src/deploy/release.py") == "now fix the bug in .py"
    for kept in ("please add @tanstack/query here", "please read skills/deploy/SKILL.md now"):
        assert without_pasted(kept) == kept
