"""A sentence embedding model, run locally."""

import hashlib
import re
from functools import lru_cache
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from skillmemd.errors import MissingExtra, SkillmemError
from skillmemd.routing.document import Document, sentences
from skillmemd.routing.models import TOKENIZER, network_file
from skillmemd.text import readable

Vector = NDArray[np.float32]

#: Time grows with each token, and a hook is waiting. The word index reads much further.
_TOKENS = 64
_CHARACTERS = _TOKENS * 8
_HEADING_SENTENCES = 10
_BODY_SENTENCES = 8
_HEADING_WEIGHT = 1.5
_SENTENCE_WORDS = 4
#: Models for many languages have vocabularies several times the size of English ones.
_MULTILINGUAL_VOCABULARY = 100_000
_LETTER = re.compile(r"[^\W\d_]")
_LAST_LATIN = "\u024f"


class BrokenModel(SkillmemError):
    code = "broken_model"


class Encoder:
    """Making one blocks for a while. After that, any thread may use it."""

    def __init__(self, folder: Path) -> None:
        try:
            import onnxruntime
            import tokenizers
        except ImportError:
            raise MissingExtra("semantic") from None
        self.folder = folder
        # Skills from one template share sentences. Prompts do not pass through here.
        self._sentence_vector = lru_cache(maxsize=1024)(self.vector)
        network = network_file(folder) or folder / "model.onnx"
        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads = options.inter_op_num_threads = 1
        options.log_severity_level = 4
        try:
            self.fingerprint = _fingerprint(network, folder / TOKENIZER)
            tokenizer = tokenizers.Tokenizer.from_file(str(folder / TOKENIZER))
            tokenizer.padding = tokenizer.truncation = None
            self._tokenizer = tokenizer.compile()
            self._multilingual = self._tokenizer.get_vocab_size() >= _MULTILINGUAL_VOCABULARY
            self._session = onnxruntime.InferenceSession(
                str(network), options, providers=["CPUExecutionProvider"]
            )
            self._inputs = [entry.name for entry in self._session.get_inputs()]
            self.dimensions = len(self.vector("a first try"))
        # Both libraries raise classes of their own that derive straight from Exception.
        except Exception as error:
            cause = str(error).strip().partition("\n")[0][:200]
            raise BrokenModel(
                f"The model in {folder} does not load: {cause.rstrip('.')}. Replace its files; "
                "`skillmemctl index --download` does that for a model of the hub."
            ) from None

    def understands(self, text: str) -> bool:
        """An English model finds any two texts in another script alike."""
        if self._multilingual or text.isascii():
            return True
        letters = _LETTER.findall(text[:_CHARACTERS])
        return sum(letter > _LAST_LATIN for letter in letters) * 5 < len(letters)

    def vector(self, text: str) -> Vector:
        # One text at a time: with 8-bit weights, a text's vector depends on the rest of its batch.
        clean = readable(text[:_CHARACTERS])
        tokens = self._tokenizer.encode(clean).ids
        ids = np.array([tokens[:-1][: _TOKENS - 1] + tokens[-1:]], np.int64)
        known = {"input_ids": ids, "attention_mask": np.ones_like(ids)}
        feed = {name: known.get(name, np.zeros_like(ids)) for name in self._inputs}
        output = self._session.run(None, feed)[0][0]
        return _unit(output.mean(axis=0) if output.ndim == 2 else output)

    def skill_vector(self, document: Document) -> bytes:
        """From the name, the description and the body's first words on its use; 16-bit floats.

        Sentence by sentence, since such models are trained on sentences and blur longer texts.
        """
        heading = [document.title, *sentences(document.purpose)[:_HEADING_SENTENCES]]
        said = sentences(f"{document.occasions}\n{document.prose}")
        body = [text for text in dict.fromkeys(said) if len(text.split()) >= _SENTENCE_WORDS]
        vector = _HEADING_WEIGHT * self._mean(heading) + self._mean(body[:_BODY_SENTENCES])
        return _unit(vector).astype("<f2").tobytes()

    def _mean(self, texts: list[str]) -> Vector:
        return _unit(sum(map(self._sentence_vector, texts), np.zeros(self.dimensions, np.float32)))


def _unit(vector: Vector) -> Vector:
    return (vector / max(float(np.linalg.norm(vector)), 1e-9)).astype(np.float32)


def _fingerprint(*files: Path) -> str:
    digest = hashlib.sha256()
    for path in files:
        with path.open("rb") as file:
            digest.update(hashlib.file_digest(file, "sha256").digest())
    return digest.hexdigest()[:16]
