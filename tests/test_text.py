import codecs
import fcntl
import os

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from skillmemd.atomic import write_atomic
from skillmemd.json_text import decode_json
from skillmemd.settings.document import Settings
from skillmemd.stamps import Stamp
from skillmemd.text import SavedText, decode_text

MARKS = [b"", codecs.BOM_UTF8, codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE]
PARTS = st.binary(max_size=3) | st.sampled_from([b"\x80\xdc", b"\xd8\x80", "語".encode(), *MARKS])


@settings(derandomize=True, database=None, deadline=None, max_examples=300)
@given(st.sampled_from(MARKS), st.lists(PARTS, max_size=6).map(b"".join))
def test_any_bytes_read_and_an_edit_writes_them_back(mark, body):
    data = mark + body
    decode_text(data).encode()
    try:
        saved = SavedText(data)
    except UnicodeError:
        assert data.startswith(tuple(MARKS[2:]))
    else:
        assert saved.encode(saved.text) == data


def test_a_stray_byte_costs_one_character_and_the_skill_is_named(home):
    file = home.add_skill("invoices", body="生成增值税发票")
    file.write_bytes("---\ndescription: 生成发票".encode() + b"\xe9" + "\n---\n导出表格".encode())
    western = home.add_skill("menu")
    western.write_bytes("---\ndescription: A café menu\n---\nBody".encode("cp1252"))
    described = {row["skill_ref"]: row["description"] for row in home.start().call("skills")}
    assert described == {"invoices": "生成发票\ufffd", "menu": "A caf\ufffd menu"}
    assert home.call("load_skill", name="invoices")["text"] == "导出表格"
    problems = home.json("skills", "--problems")
    assert {row["path"] for row in problems} == {str(file), str(western)}
    assert all("not UTF-8" in row["message"] for row in problems)


@pytest.mark.parametrize(("name", "text"), [("s.json", '{"a": "語@"}'), ("s.toml", 'a = "語@"\n')])
def test_a_settings_file_keeps_its_stray_byte(tmp_path, name, text):
    edited = Settings(tmp_path / name, before := text.encode().replace(b"@", b"\xe9"))
    edited.add((), {"b": "語"})
    assert Settings(edited.path, edited.encode()).data == {"a": "語\ufffd", "b": "語"}
    edited.remove((), {"b"})
    assert edited.encode() == before


def test_json_loses_only_what_is_no_character():
    data = rb'["\ud83d", "\ud83d\ude00", "\\ud83d", "' + b'\xe9"]'
    assert decode_json(data) == ["\ufffd", "😀", "\\ud83d", "\ufffd"]
    assert decode_json('["é"]'.encode("utf-16"), list[str], strict=True) == ["é"]
    for refused in (rb'"\ud83d"', b'"\xe9"', b"[" * 100_000):
        with pytest.raises(ValueError):
            decode_json(refused, strict=True)


def test_a_stamp_sees_a_replacement_of_the_same_size_and_time(tmp_path):
    file = tmp_path / "file"
    assert not Stamp.of(file)
    write_atomic(file, b"one")
    before = Stamp.of(file)
    write_atomic(file, b"two")
    os.utime(file, ns=(0, before.modified_ns))
    assert before and Stamp.of(file) != before


@pytest.mark.parametrize("supported", [True, False])
def test_a_write_asks_macos_to_empty_the_drives_cache(tmp_path, monkeypatch, supported):
    calls = []

    def control(descriptor, command):
        if not supported:
            raise OSError("not supported")
        calls.append(command)

    monkeypatch.setattr(fcntl, "F_FULLFSYNC", 51, raising=False)
    monkeypatch.setattr(fcntl, "fcntl", control)
    monkeypatch.setattr(os, "fsync", lambda descriptor: calls.append("fsync"))
    write_atomic(tmp_path / "file", b"data")
    assert calls == [51 if supported else "fsync"] * 2
