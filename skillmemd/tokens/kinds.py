"""The vocabulary of control tokens. The client imports this, so it stays light."""

from typing import Literal, get_args

Category = Literal["credential", "binding", "identity", "capability", "path", "configuration"]
CATEGORIES: tuple[Category, ...] = get_args(Category)

CATEGORY_OF: dict[str, Category] = {
    "api_key": "credential",
    "oauth": "credential",
    "password": "credential",
    "session": "credential",
    "channel_binding": "binding",
    "phone": "identity",
    "email": "identity",
    "agent_uri": "identity",
    "skill_id": "capability",
    "capability": "capability",
    "mcp_tool": "capability",
    "file_path": "path",
    "inode": "path",
    "permission": "configuration",
    "manifest": "configuration",
    "biometric": "configuration",
    "badge": "configuration",
    "function_ptr": "configuration",
}
TYPES = tuple(CATEGORY_OF)
SECRET_TYPES = frozenset(("api_key", "oauth", "password", "session", "biometric"))
SCOPES = ("read", "write", "execute", "admin", "delete", "*")
METHODS = ("issued", "delegated", "discovered", "user_provided", "generated", "rotated")

#: Who put a token in the vault. Unlike its provenance, a model cannot choose this.
Origin = Literal["user", "agent", "captured"]
Status = Literal["active", "replaced", "revoked", "expired", "used_up"]
Source = Literal["prompt", "tool_input", "tool_output"]

MASK = "********"
MAX_VALUE_BYTES = 64 * 1024
