import codecs
import json
import os
import random

import pytest

from skillmemd.model import Affinity
from skillmemd.skills import frontmatter, reader
from skillmemd.skills.reader import UnreadableSkill, parse_skill, read_skill

PATH = "/skills/tidy/SKILL.md"
SAMPLE = """---
name: café-menu
description: Résumé the menu – briefly.
when_to_use: The user is hungry.
context:
  project_types: [Go, python]
  frameworks: cobra, gin
---

# Menu

Read it.
"""


def parse(header: str, body: str = "Body."):
    return parse_skill(f"---\n{header}\n---\n{body}\n".encode(), PATH)


def test_every_collected_form_reads_as_expected(shared):
    forms = shared / "skill-forms"
    cases = json.loads((forms / "expected.json").read_text())
    assert cases
    for folder, expected in cases.items():
        (path,) = (forms / folder).glob("*.md")
        if "problem" in expected:
            with pytest.raises(UnreadableSkill) as refusal:
                read_skill(path)
            assert str(path) in str(refusal.value)
            assert expected["problem"] in str(refusal.value).replace(str(path), "").lower()
            continue
        skill = read_skill(path)
        declared = {key: tuple(names) for key, names in expected.get("affinity", {}).items()}
        assert skill.name == expected["name"]
        assert skill.description == " ".join(expected["description"].split())
        assert skill.model_invocable == expected.get("model_invocable", True)
        assert skill.affinity == (Affinity(**declared) if declared else None)


def test_a_clean_file_has_every_field_and_no_fault():
    skill = parse_skill(SAMPLE.encode(), PATH)
    assert (skill.name, skill.description) == ("café-menu", "Résumé the menu – briefly.")
    assert skill.triggers == "The user is hungry."
    assert skill.body == "# Menu\n\nRead it.\n"
    assert skill.affinity == Affinity(("go", "python"), ("cobra", "gin"))
    assert skill.faults == ()


@pytest.mark.parametrize("newline", ["\n", "\r\n", "\r"])
@pytest.mark.parametrize(
    ("mark", "encoding", "faults"),
    [
        (codecs.BOM_UTF8, "utf-8", ("bom",)),
        (codecs.BOM_UTF16_LE, "utf-16-le", ("encoding",)),
        (codecs.BOM_UTF16_BE, "utf-16-be", ("encoding",)),
    ],
)
def test_how_a_file_was_saved_changes_only_its_faults(mark, encoding, faults, newline):
    clean = parse_skill(SAMPLE.encode(), PATH)
    saved = parse_skill(mark + SAMPLE.replace("\n", newline).encode(encoding), PATH)
    assert (saved.name, saved.description) == (clean.name, clean.description)
    assert (saved.digest, saved.faults) == (clean.digest, faults)


@pytest.mark.parametrize(
    ("header", "description"),
    [
        (
            "description: Use when: a table\n  or an index changes",
            "Use when: a table or an index changes",
        ),
        ("description:\n  Use when: asked", "Use when: asked"),
        ("description: [Beta]", "[Beta]"),
        ("description: {{ template }}", "{{ template }}"),
        ("description: *Always* run it", "*Always* run it"),
        ("description: *important", "*important"),
        ("description: `make` it", "`make` it"),
        ("description: 'It's quoted'", "It's quoted"),
        ("description:No space", "No space"),
        ("Description: Capital key", "Capital key"),
        ("description: >-\n\tTabbed\n\tblock", "Tabbed block"),
        (
            "description: First line\nand an unindented second",
            "First line and an unindented second",
        ),
        ("  name: x\n  description: Indented: all", "Indented: all"),
        ("summary: &s Shared text\ndescription: *s", "Shared text"),
        ('description: "Red \\e[31mtext"', "Red [31mtext"),
        ("description:", "Body."),
        ("just words", "Body."),
    ],
)
def test_descriptions_that_strict_yaml_would_lose(header, description):
    assert parse(header).description == description


def test_one_malformed_key_leaves_the_structured_ones_readable():
    skill = parse(
        "description: a: b\ncontext:\n\tframeworks: [gin]\ntriggers:\n- ship\n- deploy\n"
        "disable_model_invocation: Yes"
    )
    assert skill.affinity == Affinity(frameworks=("gin",))
    assert (skill.triggers, skill.model_invocable) == ("ship; deploy", False)
    assert "invalid-yaml" in skill.faults


@pytest.mark.parametrize(
    ("paths", "conditional"),
    [
        ('["src/**"]', True),
        ("*.ts, *.tsx", True),
        ("\n  - **/*.tsx", True),
        ("", False),
        ("[]", False),
        ("null", False),
    ],
)
def test_paths_make_a_skill_conditional(paths, conditional):
    assert parse(f"paths: {paths}").conditional == conditional
    assert parse(f"description: a: b\npaths: {paths}").conditional == conditional


def test_requirements_are_noticed_in_metadata_alone():
    for metadata in ("\n  tool:\n    os: [darwin]", '{tool: {"requires": {bins: ["x"]}}, // c\n}'):
        assert "requirements" in parse(f"metadata: {metadata}").faults
    assert "requirements" not in parse("description: It requires: care\nmetadata: {a: b}").faults


def test_the_fallback_description_skips_what_is_not_prose():
    body = "Title\n=====\n\n<!-- a\n\nnote -->\n```sh\nmake\n\nm\n```\n# A\nThe real\none.\n\nB"
    assert parse("name: x", body).description == "The real one."


def test_an_alias_bomb_is_never_expanded():
    levels = ["l0: &l0 [lol, lol]"]
    levels += [f"l{n}: &l{n} [{', '.join([f'*l{n - 1}'] * 9)}]" for n in range(1, 40)]
    skill = parse("\n".join([*levels, "description: Fine", "triggers: *l39", "context: *l39"]))
    assert (skill.description, skill.triggers, skill.affinity) == ("Fine", "", None)


@pytest.mark.parametrize(
    ("data", "cause"),
    [
        (b"x" * (reader.MAX_BYTES + 1), "larger than 2 MB"),
        (b"---\na: " + b"x" * frontmatter.MAX_CHARACTERS + b"\n---\n", "longer than 128 KB"),
        (b"---\na: " + b"[" * 50_000 + b"]" * 50_000 + b"\n---\n", "deeper than 64"),
        (b"---\na:\n" + b"- " * 50_000 + b"\n---\n", "deeper than 64"),
        (b"\x89PNG\r\n\x1a\n\0\0\0\rIHDR", "not text"),
        (codecs.BOM_UTF8 + b" \r\n", "empty"),
        (b"---\nname: x\n", "never closed"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_refusal_names_the_file_and_the_cause(tmp_path, data, cause):
    path = tmp_path / "SKILL.md"
    path.write_bytes(data)
    with pytest.raises(UnreadableSkill, match=cause) as refusal:
        read_skill(path)
    assert str(path) in str(refusal.value)


@pytest.mark.parametrize("make", [os.mkfifo, os.mkdir, lambda path: os.symlink(path, path)])
def test_what_is_no_file_is_refused_without_hanging(tmp_path, make):
    make(tmp_path / "SKILL.md")
    with pytest.raises(UnreadableSkill, match="Cannot read"):
        read_skill(tmp_path / "SKILL.md")


@pytest.mark.parametrize("piece", ["<!--", "<!-- -->", " ", "\n", "-", "a", "a.\n", "```\n"])
def test_long_runs_of_one_thing_do_not_stall_a_pattern(piece):
    assert parse_skill((piece * 100_000 + "x").encode(), PATH).name == "tidy"
    assert parse("name: kept\nbad: a: b\n" + piece * 15_000 + "x").name == "kept"


def test_mutated_files_are_read_or_refused_and_never_crash():
    rng = random.Random(1)
    pieces = [
        *"[]{}:,&*!|>'\"%@`#?-\t\n\\\0\x85\u2028\ufeff",
        "\n---\n",
        "\n...\n",
        "\\ud800",
        "!!binary ",
    ]
    pieces += [
        "? ",
        "- ",
        "&a ",
        "*a",
        "name:",
        "context:",
        "\ndescription: ",
        "\\UFFFFFFFF",
        "%YAML ",
    ]
    read = 0
    for _ in range(int(os.environ.get("SKILLMEM_FUZZ", "3000"))):
        text = SAMPLE
        for _ in range(rng.randint(1, 8)):
            at = rng.randrange(len(text) + 1)
            text = text[:at] + rng.choice(pieces) + text[at + rng.choice((0, 0, 1, 9)) :]
        try:
            skill = parse_skill(text.encode(rng.choice(("utf-8", "utf-8", "utf-16"))), PATH)
        except UnreadableSkill:
            continue
        read += 1
        assert skill.name and "\n" not in skill.name + skill.description
        (skill.name + skill.description + skill.triggers).encode()
    assert read > 1000


@pytest.mark.parametrize("null", ["null", "~", "Null"])
@pytest.mark.parametrize("broken", ["", "license: a: b\n"])
def test_a_null_is_no_value_unless_it_is_quoted(null, broken):
    skill = parse(f"{broken}name: {null}\ndescription: {null}\nwhen_to_use: {null}")
    assert (skill.name, skill.description, skill.triggers) == ("tidy", "Body.", "")
    assert {"no-name", "no-description"} <= set(skill.faults)
    assert parse(f"{broken}name: '{null}'").name == null


def test_the_word_metadata_in_another_key_brings_no_requirements():
    assert "requirements" not in parse("description: Reads metadata\nos: linux").faults
