"""Adding to a settings file and taking it out again gives back the same bytes."""

import codecs
import json
import random
from pathlib import Path

import pytest

from skillmemd.settings.document import Settings, read_settings
from skillmemd.settings.files import SettingsError

JSON, TOML = Path("settings.json"), Path("config.toml")
SCALARS = [1, -2.5, True, None, "", "a // b", "/* c */", 'q"\\', "é,}", "it's"]


def random_value(rng, depth):
    kind = rng.random()
    if depth > 2 or kind < 0.4:
        return rng.choice(SCALARS)
    size = rng.randrange(4)
    if kind < 0.75:
        return {f"k{n}": random_value(rng, depth + 1) for n in range(size)}
    return [random_value(rng, depth + 1) for _ in range(size)]


def untidy(rng, value, newline):
    """The value as a careless person might type it."""

    def gap():
        gaps = ["", "", " ", "\n", "\n  ", "\n\t", " // n, } \n", "/* { */", "\n\n    "]
        return "".join(rng.choices(gaps, k=rng.randrange(3))).replace("\n", newline)

    if not isinstance(value, dict | list):
        return json.dumps(value, ensure_ascii=rng.random() < 0.5)
    if isinstance(value, dict):
        quote = rng.choice(['"', '"', "'", ""])
        parts = [
            f"{quote}{k}{quote}{gap()}:{gap()}{untidy(rng, v, newline)}" for k, v in value.items()
        ]
    else:
        parts = [untidy(rng, item, newline) for item in value]
    inside = ",".join(gap() + part + gap() for part in parts)
    inside += "," * (bool(parts) and rng.random() < 0.3) + gap()
    return f"{{{inside}}}" if isinstance(value, dict) else f"[{inside}]"


def containers(value, keys=()):
    if isinstance(value, dict | list):
        yield keys, value
    if isinstance(value, dict):
        for key, inner in value.items():
            yield from containers(inner, (*keys, key))


def random_document(rng):
    data = {f"k{n}": random_value(rng, 1) for n in range(rng.randrange(4))}
    if rng.random() < 0.3:
        return data, json.dumps(data, indent=rng.choice([None, 2, 4, "\t"])) + rng.choice(
            ["", "\n"]
        )
    return data, untidy(rng, data, rng.choice(["\n", "\r\n"]))


def test_what_is_added_comes_out_again_in_any_order():
    for seed in range(1500):
        rng = random.Random(seed)
        data, text = random_document(rng)
        settings = Settings(JSON, text.encode())
        assert settings.data == data, seed
        places, added = list(containers(data)), []
        for number in range(rng.randrange(1, 5)):
            keys, container = rng.choice(places)
            name = f"ours{number}"
            value = rng.choice([name, {name: [1, {}]}])
            settings.add(keys, {name: value} if isinstance(container, dict) else [value])
            added.append((keys, name, value))
        rng.shuffle(added)
        for keys, name, value in added:
            container = dict(containers(settings.data))[keys]
            settings.remove(keys, {name if isinstance(container, dict) else container.index(value)})
        assert settings.text == text, seed


def test_removing_any_member_keeps_the_comments_around_it():
    for seed in range(1000):
        rng = random.Random(seed)
        items = [rng.randrange(9) for _ in range(rng.randrange(1, 5))]
        text = untidy(rng, {"list": items}, "\n")
        settings = Settings(JSON, text.encode())
        gone = set(rng.sample(range(len(items)), rng.randrange(1, len(items) + 1)))
        settings.remove(("list",), gone)
        assert settings.data == {"list": [v for n, v in enumerate(items) if n not in gone]}, seed
        for comment in ("// n, }", "/* { */"):
            assert settings.text.count(comment) == text.count(comment), seed


def test_damaged_text_is_refused_or_read_as_strict_json_reads_it():
    for seed in range(3000):
        rng = random.Random(seed)
        text = random_document(rng)[1]
        for _ in range(rng.randrange(1, 4)):
            at = rng.randrange(len(text) + 1)
            text = (
                text[:at] + rng.choice(["", *"{}[],:\"'\\/*\0\n"]) + text[at + rng.randrange(3) :]
            )
        try:
            strict = json.loads(text)
        except ValueError:
            strict = None
        try:
            settings = Settings(JSON, text.encode())
        except SettingsError:
            assert not isinstance(strict, dict), seed
            continue
        assert strict in (None, settings.data), seed
        seeded = settings.seed()
        settings.add((), {"ours": 1})
        settings.remove((), {"ours"})
        if seeded:
            settings.unseed()
        assert settings.text == text, seed


@pytest.mark.parametrize("indent", [2, 4, "\t"])
def test_additions_look_as_the_file_s_own_writer_would_make_them(indent):
    settings = Settings(JSON, json.dumps({"a": {"b": [1]}, "c": {}}, indent=indent).encode())
    settings.add(("a", "b"), [{"x": [2]}])
    settings.add(("c", "d"), {"e": "f", "g": "h"})
    assert settings.text == json.dumps(settings.data, indent=indent)


@pytest.mark.parametrize(
    ("mark", "encoding"),
    [
        (codecs.BOM_UTF8, "utf-8"),
        (codecs.BOM_UTF16_LE, "utf-16-le"),
        (codecs.BOM_UTF16_BE, "utf-16-be"),
        (b"", "cp1252"),
    ],
)
def test_encoding_and_line_endings_are_kept(mark, encoding):
    settings = Settings(JSON, mark + '{\r\n  "é": 1\r\n}\r\n'.encode(encoding))
    settings.add((), {"b": 2})
    assert settings.encode() == mark + '{\r\n  "é": 1,\r\n  "b": 2\r\n}\r\n'.encode(encoding)


def test_of_two_equal_keys_the_one_that_counts_is_edited():
    settings = Settings(JSON, b'{"a": {"x": 1}, "n": NaN, "a": {"y": 2}}')
    settings.add(("a",), {"z": 3})
    assert settings.text == '{"a": {"x": 1}, "n": NaN, "a": {"y": 2, "z": 3}}'


@pytest.mark.parametrize(
    "text", ['{"a": 1', "[]", '{"a" 1}', "{} {}", '{"a":' * 50_000, "{,}", "/* open", '{"a":01}']
)
def test_what_does_not_parse_is_refused_with_its_path(tmp_path, text):
    (path := tmp_path / "settings.json").write_text(text)
    with pytest.raises(SettingsError, match=f"{path} does not parse"):
        read_settings(path)


SERVER = {"command": "/a b/run", "args": ["mcp"], "env": {"HOME": "/h"}}
TOML_TEXTS = [
    "",
    'model = "x"',
    '# mine\nmodel = "x"  # why\n\n\n',
    '[mcp_servers.other]\ncommand = "o"\n\n# about the next\n[features]\na = true\n',
    '[mcp_servers]\r\nother = { command = "o" }\r\n',
    'mcp_servers.other.command = "o"\n',
    "[[skills.config]]\nname = 'a'\nwhen = 2020-01-01\n",
    "mcp_servers = {}\n",
]


@pytest.mark.parametrize("text", TOML_TEXTS)
def test_a_toml_table_comes_out_again(text):
    settings = Settings(TOML, text.encode())
    settings.add(("mcp_servers",), {"ours": SERVER})
    assert settings.data["mcp_servers"]["ours"] == SERVER
    settings.remove(("mcp_servers",), {"ours"})
    assert settings.text == text


@pytest.mark.parametrize("reformatted", [False, True])
def test_toml_that_the_user_wrote_after_our_table_stays(reformatted):
    settings = Settings(TOML, b'model = "x"\n')
    settings.add(("mcp_servers",), {"ours": SERVER})
    text = settings.text.replace(" = [", "=[") if reformatted else settings.text
    settings = Settings(TOML, f"{text}\n# trusted by me\n[projects.a]\ntrust = 1\n".encode())
    settings.remove(("mcp_servers",), {"ours"})
    assert settings.data == {"model": "x", "projects": {"a": {"trust": 1}}}
    assert "# trusted by me\n" in settings.text
