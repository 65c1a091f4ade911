"""Reading JSON, whoever wrote it."""

import re
from typing import Any, TypeVar, overload

import msgspec

from skillmemd.text import decode_text

_Value = TypeVar("_Value")
#: An escaped backslash or a whole surrogate pair, which stay, or else half a pair.
_SURROGATE = r"(?i)(\\\\|\\ud[89ab]..\\ud[c-f]..)|\\ud[89a-f][0-9a-f]{2}"


@overload
def decode_json(data: bytes | str, kind: type[_Value], *, strict: bool = False) -> _Value: ...
@overload
def decode_json(data: bytes | str, *, strict: bool = False) -> Any: ...
def decode_json(data: bytes | str, kind: Any = Any, *, strict: bool = False) -> Any:
    """The value, as a `kind`. Raises only ValueError.

    What is no character is replaced. `strict` refuses it, for a text that must be taken exactly.
    """
    try:
        try:
            return msgspec.json.decode(data, type=kind)
        except msgspec.ValidationError:
            raise
        except ValueError:
            text = data if isinstance(data, str) else decode_text(data, strict=strict)
            if not strict:
                # JavaScript writes half a surrogate pair where it cuts a string inside an emoji.
                text = re.sub(_SURROGATE, lambda found: found[1] or "\ufffd", text)
            return msgspec.json.decode(text, type=kind)
    except RecursionError:
        raise ValueError("it is nested too deeply") from None


def json_or_none(data: bytes | str) -> Any:
    try:
        return decode_json(data)
    except ValueError:
        return None
