"""What the page and the terminal call a source of skills."""

from typing import Any

_KINDS = {
    "user": "(your own)",
    "project": "(this project's)",
    "library": "(your library)",
    "bundled": "(the agent's own)",
}


def source_label(source: dict[str, Any]) -> str:
    """A plugin's name, or in brackets what kind of source it is."""
    return _KINDS.get(source["kind"]) or str(source["source"])
