import json
from urllib.parse import quote

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from skillmemd.core.known_secrets import KnownSecrets
from skillmemd.core.secrets import redact

PHRASE = 'blue "otter" sings/é'
LINES = "first-line-of-the-value\nsecond-line-of-the-value"
KNOWN = KnownSecrets([PHRASE, LINES, "4821", "ab", "marmalade", "marmalade-toast", ""])


@pytest.mark.parametrize(
    "form",
    [
        PHRASE,
        quote(PHRASE, safe=""),
        json.dumps(PHRASE)[1:-1],
        LINES,
        LINES.replace("\n", " "),
        LINES.split()[1],
        "marmalade-toast",
    ],
)
def test_a_known_value_goes_however_it_is_written(form):
    assert redact(f"Try {form}.", KNOWN) == "Try [REDACTED]."
    assert redact(f"Try {form}.") == f"Try {form}."


def test_a_short_value_goes_only_as_a_word_of_its_own():
    assert redact("4821 ab 148210 门禁4821", KNOWN) == "[REDACTED] ab 148210 门禁[REDACTED]"


@settings(derandomize=True, deadline=None, database=None)
@given(st.text(), st.text())
def test_no_surrounding_text_hides_a_known_value(before, after):
    assert "marmalade" not in redact(f"{before}marmalade{after}", KNOWN)
