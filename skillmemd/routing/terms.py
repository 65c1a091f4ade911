"""Text as the word index sees it: stems, and pairs of nearby stems, as 32-bit hashes."""

import re
import threading
import unicodedata
import zlib

import numpy as np
import Stemmer
from numpy.typing import NDArray

Hashes = NDArray[np.uint32]

_GRAMMAR = """
    a about after again all also am an and any are aren as at be because been before being both but
    by can could d did didn do does doesn doing don each for from had has have having he her here
    him his how i if in into is isn it its just let ll m me more most my no nor not now of off on
    once only or other our out over own re s same she should so some such t than that the their
    them then there these they this those through to too under until up us ve very was wasn we were
    what when where which while who whom why will with would you your
"""
_MANNERS = """
    please thanks thank thx yes yeah yep nope ok okay sure hi hello hey hmm oh oops sorry cool
    great nice fine actually really maybe quite
"""
_STOP_WORDS = frozenset((_GRAMMAR + _MANNERS).split())
# The verb, which would otherwise match everything written about the language Go.
_TO_GO = re.compile(r"go(?<!\wgo) (?:ahead|on|back|for it|with|through|over|to)\b")
# The same grammar and manners in Chinese. The conditions spare words that hold such a character.
_CHINESE_STOP_WORDS = re.compile(
    "[帮幫给給][我忙]|我[们們想要]?|你好?|您好?|[谢謝]{2}|麻[烦煩]|可以|能不能|需要|一[下个個些份篇]"
    "|[这這那][个個些份样樣]|[什怎][么麼]|如何|好的|(?<![申邀])[请請](?![求假])|(?<!目)的|了(?!解)"
    "|[吗嗎呢吧]"
)

# Thai, Lao, Myanmar, Khmer, kana, Han and Hangul: no spaces, or none that mark off a stem.
_UNSPACED = (
    "\u0e00-\u0eff\u1000-\u109f\u1780-\u17ff\u3040-\u30ff\u3400-\u9fff\uac00-\ud7af"
    "\U00020000-\U0002ffff"
)
# Indic vowel signs are no letters to `\w`, and would cut each word into pieces.
_ANY_WORD = re.compile(rf"([{_UNSPACED}]+)|((?:[^\W_{_UNSPACED}]|[\u0900-\u0963\u0966-\u0dff])+)")
_PUNCTUATION_TO_SPACE = bytes(b if b > 127 or chr(b).isalnum() else 32 for b in range(256))
_ACCENT = re.compile("[\u0300-\u036f]")
_LONGEST_WORD = 40
_REMEMBERED_PIECES = 20_000

_stemmer = Stemmer.Stemmer("english", 0)
_stemmer_lock = threading.Lock()


class _Known(dict[bytes, bytes]):
    """The packed hashes for a piece of text between spaces or ASCII punctuation."""

    def __missing__(self, piece: bytes) -> bytes:
        found = (word[:_LONGEST_WORD] for word in _split(piece.decode()) if word not in _STOP_WORDS)
        with _stemmer_lock:
            stems = _stemmer.stemWords(found)
        hashes = b"".join(zlib.crc32(stem.encode()).to_bytes(4, "little") for stem in stems)
        if len(self) >= _REMEMBERED_PIECES:
            self.clear()
        if len(piece) <= _LONGEST_WORD:
            self[piece] = hashes
        return hashes


_known = _Known()


def words(text: str) -> Hashes:
    """The stems of a text, in order. A script without spaces gives overlapping character pairs."""
    lower = _TO_GO.sub(" ", text.lower()).encode(errors="replace")
    pieces = lower.translate(_PUNCTUATION_TO_SPACE).split()
    return np.frombuffer(b"".join(map(_known.__getitem__, pieces)), "<u4")


def asked_words(prompt: str) -> Hashes:
    """`words`, less the pairs of Chinese grammar, which would outnumber those of the request."""
    return words(prompt if prompt.isascii() else _CHINESE_STOP_WORDS.sub(" ", prompt))


def words_beyond(prompt: str, text: str) -> list[str]:
    """The words of the prompt that count, as they are spelt there, and that the text lacks."""
    known = set(words(text).tolist())
    spelt = dict.fromkeys(re.findall(r"[^\W_]+", prompt.lower()))
    return [word for word in spelt if not known.issuperset(asked_words(word).tolist())]


def phrases(stems: Hashes) -> Hashes:
    """A hash for each two stems that are neighbours or one apart, in either order."""
    left = np.concatenate([stems[:-1], stems[:-2]])
    right = np.concatenate([stems[1:], stems[2:]])
    pairs: Hashes = np.minimum(left, right) * np.uint32(0x9E3779B1) + np.maximum(left, right)
    return pairs


def _split(piece: str) -> list[str]:
    if piece.isascii():
        return [piece]
    unaccented = _ACCENT.sub("", unicodedata.normalize("NFKD", piece)).casefold()
    found: list[str] = []
    for run, word in _ANY_WORD.findall(unicodedata.normalize("NFC", unaccented)):
        if word:
            found.append(word)
        else:
            found += [run[start : start + 2] for start in range(max(len(run) - 1, 1))]
    return found
