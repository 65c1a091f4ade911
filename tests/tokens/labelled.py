"""Read the model-labelled samples, and score an evaluator on them.

A line of a file in samples/ is one sample, under a heading `== source`. `‹shape›` stands for a
fresh fake of that shape, `↵` for a line break, and `⟦category text⟧` marks what should be kept.
"""  # noqa: RUF002

import re
from collections import Counter
from collections.abc import Callable, Iterator
from pathlib import Path
from random import Random
from typing import Any, NamedTuple

from tests.tokens.fakes import SHAPES

SAMPLES = Path(__file__).with_name("samples")
SETS = ("first", "second", "third", "fourth", "fifth", "sixth")
_LABEL = re.compile(r"⟦(\w+) (.*?)⟧", re.DOTALL)


class Sample(NamedTuple):
    line: str
    source: str
    text: str
    labels: list[tuple[str, str]]


class Score(NamedTuple):
    labelled: Counter[str]
    recalled: Counter[str]
    false_credentials: int
    mistakes: list[str]

    def recall(self, category: str) -> float:
        return self.recalled[category] / self.labelled[category]

    @property
    def precision(self) -> float:
        right = self.recalled["credential"]
        return right / (right + self.false_credentials)


def read_samples(name: str, seed: int = 0) -> Iterator[Sample]:
    random, source = Random(seed), ""
    for line in (SAMPLES / f"{name}.txt").read_text(encoding="utf-8").splitlines():
        if line.startswith("== "):
            source = line[3:]
        elif source:
            marked = re.sub(r"‹(\w+)›", lambda shape: SHAPES[shape[1]](random), line)
            marked = marked.replace("↵", "\n")
            yield Sample(line, source, _LABEL.sub(r"\2", marked), _LABEL.findall(marked))


def score(samples: list[Sample], evaluate: Callable[[str, Any], list[Any]]) -> Score:
    """A credential counts only with its exact value; another finding must contain the label."""
    labelled, recalled, false, mistakes = Counter[str](), Counter[str](), 0, []
    for sample in samples:
        found = [(each.category, each.value) for each in evaluate(sample.text, sample.source)]
        for category, wanted in sample.labels:
            labelled[category] += 1
            values = [value for kind, value in found if kind == category]
            if wanted in values or (category != "credential" and wanted in "\n".join(values)):
                recalled[category] += 1
            else:
                mistakes.append(f"missed: {sample.line}")
        for finding in found:
            if finding[0] == "credential" and finding not in sample.labels:
                false += 1
                mistakes.append(f"false: {sample.line}")
    return Score(labelled, recalled, false, mistakes)
