"""The socket's framing: one JSON object a line, or the hook's cheaper call."""

import msgspec

from skillmemd import __version__
from skillmemd.errors import BadRequest
from skillmemd.json_text import decode_json, json_or_none
from skillmemd.text import readable

#: The most bytes in one request or hook call.
REQUEST_LIMIT = 16 * 2**20
#: Starts a hook call: `AGENT EVENT`, a newline, then the agent's payload until end of input.
HOOK_MARK = b"\0"
#: The payload with which `doctor` calls a hook. It is answered, and counts for nothing.
PROBE = b"skillmem doctor"
PROBE_REPLY = b"skillmemd answers"


class Envelope(msgspec.Struct, frozen=True):
    op: str
    #: The client's version, where it wants to hear of a different daemon.
    client: str = ""


def open_envelope(line: bytes) -> Envelope:
    try:
        return decode_json(line, Envelope, strict=True)
    except ValueError as error:
        raise BadRequest(
            f'A request is one JSON object a line, such as {{"op": "status"}}: {error}.'
        ) from None


def success(result: object, client: str = "") -> bytes:
    return _line({"ok": True, "result": result}, client)


def failure(code: str, message: str, client: str = "") -> bytes:
    return _line({"ok": False, "error": {"code": code, "message": readable(message)}}, client)


def _line(reply: dict[str, object], client: str) -> bytes:
    if client and client != __version__:
        reply["version"] = __version__
    return msgspec.json.encode(reply, enc_hook=str) + b"\n"


def split_hook_call(call: bytes) -> tuple[str, str, bytes]:
    """The agent, the event and the payload."""
    header, _, payload = call.removeprefix(HOOK_MARK).partition(b"\n")
    agent, _, event = header[:200].decode(errors="replace").partition(" ")
    return agent, event, payload


def decode_payload(payload: bytes) -> dict[str, object]:
    """An agent's JSON; empty where it is junk."""
    return fields if isinstance(fields := json_or_none(payload), dict) else {}
