import random

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from msgspec.structs import replace

from skillmemd.model import Skill
from skillmemd.routing import segments
from skillmemd.routing.document import Document
from skillmemd.routing.indexer import index_words
from skillmemd.routing.postings import postings_of
from skillmemd.routing.segments import SegmentStore
from skillmemd.routing.wording import Offer, directory
from skillmemd.skills.reader import read_skill

WORDS = [f"word{number}" for number in range(60)]


def write(folder, name, text):
    path = folder / name / "SKILL.md"
    path.parent.mkdir(exist_ok=True)
    path.write_text(f"---\nname: {name}\ndescription: {text[:40]}\n---\n{text}\n")
    return Skill(name, name, "", str(path), digest=read_skill(path).digest)


def scores(store, skills, query):
    return index_words(store, skills, check=lambda: None).rank(query).scores


@pytest.mark.parametrize("in_memory", [0, 1000])
def test_any_history_of_changes_scores_like_a_fresh_index(tmp_path, monkeypatch, in_memory):
    monkeypatch.setattr(segments, "_SEGMENT_SKILLS", 20)
    monkeypatch.setattr(segments, "_IN_MEMORY_SKILLS", in_memory)
    chance, skills = random.Random(3), {}
    store = SegmentStore(tmp_path / "cache")
    for step in range(60):
        for _ in range(chance.choice((1, 1, 2, 9))):
            name = f"skill{chance.randrange(70)}"
            if chance.random() < 0.25:
                skills.pop(name, None)
            else:
                skills[name] = write(tmp_path, name, " ".join(chance.choices(WORDS, k=30)))
        if step % 7 == 0:
            store = SegmentStore(tmp_path / "cache")
            store.open(len(skills))
        query = " ".join(chance.choices(WORDS, k=5))
        fresh = scores(SegmentStore(tmp_path, writable=False), skills.values(), query)
        assert np.allclose(scores(store, skills.values(), query), fresh)
        assert len(list((tmp_path / "cache").glob("*/*"))) == len(store.segments) <= 10
    assert fresh.any()


def test_a_mapped_segment_that_is_cut_short_is_survived(tmp_path, monkeypatch):
    monkeypatch.setattr(segments, "_IN_MEMORY_SKILLS", 0)
    skills = [write(tmp_path, "one", " ".join(WORDS))]
    store = SegmentStore(tmp_path / "cache")
    router = index_words(store, skills, check=lambda: None)
    next((tmp_path / "cache").glob("*/*")).write_bytes(b"")
    assert not router.rank("word7").scores.any()
    assert scores(store, skills, "word7").any()


def test_only_sections_on_when_to_use_it_are_occasions():
    body = "# T\nintro\n## When to Use\nalpha\n```\ncode\n```\n## When NOT to use\nbeta\n"
    assert Document("", "", "", body).occasions.split() == ["When", "to", "Use", "alpha"]


@settings(max_examples=150, derandomize=True, deadline=None, database=None)
@given(st.text(), st.text(), st.text(st.sampled_from("`#*[]()<!->\n aé发ि")))
def test_any_text_gives_whole_postings(title, purpose, body):
    postings = np.frombuffer(postings_of(Document("", title, purpose, body)), "<u8")
    assert (postings & 0xFF).all() and not (postings >> 16 & 0xFFFF).any()


@settings(max_examples=200, derandomize=True, deadline=None, database=None)
@given(st.lists(st.tuples(st.text("abc", min_size=1), st.booleans())), st.integers(0, 400))
def test_the_directory_keeps_to_its_budget(names, room):
    offers = [
        Offer(name, f"read /x/{name}/SKILL.md" if path else "call it") for name, path in names
    ]
    assert len(directory(offers, len(offers), room)) <= room


def test_a_router_that_is_added_to_answers_like_one_made_at_once(tmp_path):
    chance = random.Random(5)
    names = [f"{first}-{second}" for first in ("pdf", "barge", "helm") for second in ("kit", "map")]
    skills = [write(tmp_path, name, " ".join(chance.choices(WORDS, k=30))) for name in names]
    skills += [replace(skills[0], ref="shop/pdf-kit", owner=owner) for owner in "ab"]
    whole = index_words(SegmentStore(tmp_path / "whole"), skills, lambda: None)
    first = index_words(SegmentStore(tmp_path / "first"), skills[:4], lambda: None)
    both = index_words(SegmentStore(tmp_path / "rest"), skills[4:], lambda: None, first)

    def answers(router, text):
        keys, ranked = [skill.key for skill in router.skills], router.rank(text)
        figures = zip(ranked.scores.round(9), ranked.strict_margins.round(9), strict=True)
        named = {keys[place] for place in router.names.find(text)}
        return dict(zip(keys, figures, strict=True)), named

    for name in names:
        text = " ".join([name, *chance.choices(WORDS, k=5)])
        assert answers(both, text) == answers(whole, text)
        assert name in answers(both, text)[1]
    assert both.words.whole and first.names.find("helm-map") == []
