"""Short ways to use a vault, in this process or through a daemon."""

from skillmemd.tokens.draft import Draft
from skillmemd.tokens.record import GLOBAL
from tests.tokens.stand_in import SECRET_KEY


def put(tokens, key, value, type="api_key", *, everywhere=False, **fields):
    draft = Draft(key=key, value=value, type=type, **fields)
    return tokens.store(draft, GLOBAL if everywhere else tokens.project)


def with_tokens(home, *, capture=False, server=None):
    home.configure({"tokens.enabled": True, "tokens.auto_persist_enabled": capture})
    (home.path / ".claude").mkdir(exist_ok=True)
    if server:
        home.env["SUPABASE_KEY"] = SECRET_KEY
        home.configure({"tokens.supabase_url": server.url})
    return home


def store(home, key, value, type="api_key", **more):
    return home.call("tokens_store", key=key, value=value, type=type, **more)


def revealed(home, key, **more):
    return home.call("tokens_get", key=key, reveal=True, **more)["value"]


def keys(home, **more):
    return [token["key"] for token in home.call("tokens_list", **more)]


def files_holding(text, *folders):
    files = (path for folder in folders for path in folder.rglob("*") if path.is_file())
    return [path for path in files if text.encode() in path.read_bytes()]
