"""Which languages and frameworks a skill's own words name."""

import re

from skillmemd.context.frameworks import ECOSYSTEMS
from skillmemd.core.scoring import Stack

_LANGUAGE_WORDS = {
    "go": ("go", "golang"),
    "python": ("python",),
    "rust": ("rust",),
    "java": ("java", "kotlin", "maven", "gradle"),
    "ruby": ("ruby",),
    "csharp": ("c#", "csharp", "dotnet", ".net"),
    "typescript": ("typescript", "javascript", "nodejs"),
    "javascript": ("javascript", "nodejs"),
}
#: Everyday words too. They count in the ref's first place, or capitalised within a sentence.
_EVERYDAY = frozenset(
    (
        *("chi", "clap", "click", "echo", "electron", "expo", "express", "fiber", "gin", "go"),
        *("next", "react", "remix", "rocket", "solid", "spring", "tonic", "transformers", "warp"),
    )
)
#: Used from any language, so naming one says nothing of which.
_PORTABLE = frozenset(
    (
        "android",
        "aws",
        "graphql",
        "grpc",
        "kubernetes",
        "playwright",
        "selenium",
        "stripe",
        "supabase",
    )
)
_FRAMEWORKS = {name: kinds for kinds, names in ECOSYSTEMS.items() for name in names}
_SPELLINGS = {
    **{name: name for words in _LANGUAGE_WORDS.values() for name in words},
    **{name: name for name in _FRAMEWORKS},
    **{f"{name}js": name for name in ("express", "next", "nuxt", "react", "solid", "vue")},
    "tailwind": "tailwindcss",
    "sklearn": "scikit-learn",
    "asp.net": "aspnet",
}
_WORD = re.compile(r"(?:asp)?\.net\b|c#|scikit-learn|react-native|[a-z0-9]+")
_NOTHING = Stack()


def stack_named(ref: str, text: str) -> Stack:
    name = re.split("[:/]", ref)[-1].lower()
    words = _SPELLINGS.keys() & _WORD.findall(f"{name} {text}".lower().replace(".js", "js"))
    named = {
        _SPELLINGS[word]
        for word in words
        if word not in _EVERYDAY
        or name.partition("-")[0] == word
        or re.search(rf"[\w,] {word.capitalize()}\b", text)
    }
    if not named:
        return _NOTHING
    frameworks = named & _FRAMEWORKS.keys()
    kinds = {kind for kind, names in _LANGUAGE_WORDS.items() if not named.isdisjoint(names)}
    implied = {kind for framework in frameworks - _PORTABLE for kind in _FRAMEWORKS[framework]}
    return Stack(frozenset(kinds or implied), frozenset(frameworks))
