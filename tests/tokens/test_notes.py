"""No secret reaches `.memory/`: neither one that the rules find, nor one that the vault holds."""

import shutil

from tests.support import claude
from tests.support.relay import Relay
from tests.tokens.fakes import fake
from tests.tokens.vaults import files_holding, store, with_tokens

#: No rule could find it.
PHRASE = "violet otter marmalade"


def with_memory(home, files=None):
    shop = home.add_project("shop", files or {"main.py": "print()\n"})
    home.call("memory_init", dir=shop)
    return shop


def notes(project):
    return "\n".join(file.read_text() for file in (project / ".memory").rglob("*.md"))


def record(home, project, text):
    with Relay(home, cwd=project) as relay:
        relay.use("memory_update_state", decisions=[f"Decided {text}"], threads=[f"Open {text}"])
        relay.use("memory_knowledge", topic="Deploys", approach=f"Run {text}", context=text)
        relay.use("memory_describe", path="main.py", description=f"Needs {text}")
        relay.use("memory_log", summary=f"Logged {text}")


def test_the_vaults_rules_redact_notes_while_tokens_are_off(home):
    shop = with_memory(home.start())
    values = [fake("alnum16", seed) for seed in range(4)]
    record(home, shop, "DEPLOY_KEY={} DB_PW={} `mysql -p{}` curl -u admin:{}".format(*values))
    assert [files_holding(value, home.root) for value in values] == [[]] * 4
    assert "Logged DEPLOY_KEY=[REDACTED] DB_PW=[REDACTED]" in notes(shop)
    assert not (home.paths.data / "tokens").exists()


def test_a_value_that_the_vault_holds_is_redacted_wherever_it_comes_from(home):
    with_tokens(home).start()
    store(home, "door", PHRASE, "password", dir=home.add_project("blog"))
    store(home, "door", "a newer passphrase", "password", dir=home.add_project("blog"))
    store(home, "docs", "/srv/handbook", "file_path")
    home.stop()
    files = {"main.py": "print()\n", "door.py": f'"""Opens the door with {PHRASE}."""\n'}
    shop = with_memory(home.start(), files)
    store(home, "later", "tundra falcon pepper", "password")
    record(home, shop, f"{PHRASE}, tundra falcon pepper, /srv/handbook")

    claude.prompt(home, "go on", cwd=shop)
    (shop / "main.py").write_text("print(1)\n")
    home.git(shop, "add", "-A")
    home.git(shop, "commit", "-qm", f"Say {PHRASE} at the door")
    home.hook("claude", "Stop", {"session_id": "s1", "cwd": shop})
    home.call("memory_show", dir=shop)

    for word in ("marmalade", "falcon"):
        assert files_holding(word, shop / ".memory", home.paths.data) == []
    for kept in (
        "Logged [REDACTED], [REDACTED], /srv/handbook",
        "door with [REDACTED]",
        "Say [RED",
    ):
        assert kept in notes(shop)


def test_a_value_captured_a_moment_ago_is_redacted(home, scanner_cache):
    shutil.copytree(scanner_cache, home.paths.cache / "scanner")
    shop, password = with_memory(with_tokens(home, capture=True).start()), fake("weak")
    claude.prompt(home, f"The Grafana admin password is {password}", cwd=shop)
    home.call("memory_cycle", dir=shop, summary=f"Signed in with {password}")
    assert "Signed in with [REDACTED]" in notes(shop)
