"""`skillmemctl tokens`: the vault of control tokens."""

import os
import re
import shutil
import signal
import sys
from typing import Any

import click

from skillmemctl.client import call
from skillmemctl.commands.common import dir_option, json_option, show
from skillmemctl.render.table import say
from skillmemctl.render.tokens import print_lineage, print_stats, print_token, print_tokens
from skillmemd.errors import BadRequest, SkillmemError
from skillmemd.text import SavedText, decodes
from skillmemd.tokens.kinds import CATEGORIES, MAX_VALUE_BYTES, SCOPES, TYPES

_TYPE = click.Choice(TYPES, case_sensitive=False)
key_argument = click.argument("key")
type_filter = click.option("--type", type=_TYPE, metavar="TYPE", help="Only this type.")
category_filter = click.option(
    "--category", type=click.Choice(CATEGORIES, case_sensitive=False), help="Only this category."
)
tag_filter = click.option("--tag", help="Only with this tag.")
key_file_option = click.option(
    "--key-file", is_flag=True, help="Keep the vault's key in a file, which needs no keyring."
)
revoked_option = click.option("--include-revoked", is_flag=True, help="Revoked ones too.")


class TakesSecret(click.Command):
    """Refuses an extra argument without repeating it, as click would."""

    allow_extra_args = True

    def invoke(self, ctx: click.Context) -> Any:
        if ctx.args:
            ctx.fail(
                "A secret is never an argument, which other users and your shell's history can "
                "see. Pipe it in, or leave it out to be asked for it."
            )
        return super().invoke(ctx)


def read_secret(what: str) -> str:
    """From a hidden prompt, or standard input less its byte-order mark and last line ending."""
    if sys.stdin.isatty():
        return str(click.prompt(what, hide_input=True, err=True))
    most = 4 * MAX_VALUE_BYTES + 16
    data = sys.stdin.buffer.read(most)
    if len(data) == most:
        raise BadRequest(
            f"The input is over {MAX_VALUE_BYTES // 1024} KiB. Store its path instead."
        )
    # Replacing a byte would silently store another password.
    if not decodes(data):
        raise BadRequest("The input is not Unicode text. Pipe it through base64 first.")
    return SavedText(data).text.removesuffix("\n").removesuffix("\r")


@click.group()
def tokens() -> None:
    """Keep keys, bindings, identities and paths in an encrypted vault."""


@tokens.command()
@click.option(
    "--capture/--no-capture", default=None, help="Also keep what prompts and tool calls show."
)
@key_file_option
@json_option
def enable(capture: bool | None, key_file: bool, as_json: bool) -> None:
    """Turn control tokens on."""
    show(as_json, call("tokens_enable", capture=capture, key_file=key_file), _say_switches)
    if not as_json:
        say(f"The vault's key is in {call('tokens_stats')['key_in']}.")


@tokens.command()
@json_option
def disable(as_json: bool) -> None:
    """Turn control tokens off. The vault stays."""
    show(as_json, call("tokens_disable"), _say_switches)


def _say_switches(now: dict[str, bool]) -> None:
    words = {True: "on", False: "off"}
    say(f"Control tokens are {words[now['enabled']]}; capture is {words[now['capture']]}.")


@tokens.command(cls=TakesSecret, epilog=f"Types: {', '.join(TYPES)}.")
@key_argument
@click.option("--type", type=_TYPE, required=True, metavar="TYPE", help="What kind of token.")
@click.option("--global", "everywhere", is_flag=True, help="For every project, not just this one.")
@click.option("--binding", help="What it unlocks or is bound to.")
@click.option("--scope", "scopes", type=click.Choice(SCOPES), multiple=True, help="Repeatable.")
@click.option("--tag", "tags", multiple=True, help="Repeatable.")
@click.option("--expires", metavar="DURATION", help="How long it is valid, such as 90m or 7d.")
@click.option("--uses", type=click.IntRange(1), help="How often its value may be handed out.")
@dir_option
@json_option
def store(
    everywhere: bool, scopes: tuple[str, ...], folder: str | None, as_json: bool, **given: Any
) -> None:
    """Store a value, read from standard input or a hidden prompt."""
    given |= {"global": everywhere, "scopes": scopes or None, "value": read_secret("Value")}

    def render(token: dict[str, Any]) -> None:
        say(f"Stored {token['key']} for {token['project'] or 'every project'}.")
        if not token["valid"]:
            say(f"It is still {token['status'].replace('_', ' ')}; see --expires and --uses.")

    show(as_json, call("tokens_store", dir=folder, **given), render)


@tokens.command()
@key_argument
@click.option("--reveal", is_flag=True, help="Print the value alone, even a credential's.")
@dir_option
@json_option
def get(key: str, reveal: bool, folder: str | None, as_json: bool) -> None:
    """Show a token. A credential's value is masked."""
    token = call("tokens_get", key=key, reveal=reveal, dir=folder)
    show(as_json, token, _print_value if reveal else print_token)


def _print_value(token: dict[str, Any]) -> None:
    if sys.stdout.isatty():
        say(token["value"])
    else:
        sys.stdout.buffer.write(token["value"].encode() + b"\n")


@tokens.command(cls=TakesSecret)
@key_argument
@dir_option
@json_option
def verify(key: str, folder: str | None, as_json: bool) -> None:
    """Check a value, read as for `store`. Exits with 1 unless it is the valid one."""
    result = call("tokens_verify", key=key, value=read_secret("Value"), dir=folder)
    show(
        as_json, result, lambda _: say(f"Verification {'passed' if result['valid'] else 'failed'}.")
    )
    sys.exit(0 if result["valid"] else 1)


@tokens.command()
@key_argument
@click.option("--reason", help="Why, for the record.")
@dir_option
@json_option
def revoke(key: str, reason: str | None, folder: str | None, as_json: bool) -> None:
    """Never hand out this value again. Its provider is not told."""
    token = call("tokens_revoke", key=key, reason=reason, dir=folder)
    show(as_json, token, lambda _: say(f"Revoked {token['key']}."))


@tokens.command()
@key_argument
@dir_option
@json_option
def lineage(key: str, folder: str | None, as_json: bool) -> None:
    """Show a key's tokens, and where each came from."""
    show(as_json, call("tokens_lineage", key=key, dir=folder), print_lineage)


@tokens.command()
@key_argument
@click.option("--yes", is_flag=True, help="Do not ask.")
@dir_option
@json_option
def erase(key: str, yes: bool, folder: str | None, as_json: bool) -> None:
    """Destroy a key's values, past and present, for good."""
    if not yes:
        token = call("tokens_lineage", key=key, dir=folder)[-1]
        if not sys.stdin.isatty():
            raise SkillmemError("Erasing cannot be undone. Add --yes to go ahead.")
        click.confirm(f"Erase {token['key']} and its lineage for good?", abort=True, err=True)
    result = call("tokens_erase", key=key, dir=folder)
    show(as_json, result, lambda _: say(f"Values erased: {result['erased']}."))


@tokens.command("list")
@type_filter
@category_filter
@tag_filter
@revoked_option
@dir_option
@json_option
def list_(folder: str | None, as_json: bool, **filters: Any) -> None:
    """List this project's tokens and the global ones, without values."""
    show(as_json, call("tokens_list", dir=folder, **filters), print_tokens)


@tokens.command()
@click.argument("query", nargs=-1, required=True)
@type_filter
@category_filter
@tag_filter
@revoked_option
@dir_option
@json_option
def search(query: tuple[str, ...], folder: str | None, as_json: bool, **filters: Any) -> None:
    """Find tokens by text. Credentials' values are not searched."""
    show(as_json, call("tokens_search", query=" ".join(query), dir=folder, **filters), print_tokens)


@tokens.command()
@dir_option
@json_option
def stats(folder: str | None, as_json: bool) -> None:
    """Count the tokens, and say where the vault and its key are."""
    show(as_json, call("tokens_stats", dir=folder), print_stats)


@tokens.command(context_settings={"allow_interspersed_args": False})
@click.argument("words", metavar="NAME=KEY... -- COMMAND...", nargs=-1, type=click.UNPROCESSED)
@dir_option
def run(words: tuple[str, ...], folder: str | None) -> None:
    """Run a command with each KEY's value in the variable NAME."""
    split = words.index("--") if "--" in words else 0
    pairs = [re.fullmatch(r"([A-Za-z_]\w*)=(.+)", word, re.ASCII) for word in words[:split]]
    command = words[split + 1 :]
    if not (pairs and all(pairs) and command):
        raise click.UsageError("Write it as: tokens run API_KEY=stripe:api_key -- COMMAND...")
    if not (program := shutil.which(command[0])):
        raise SkillmemError(f"There is no program {command[0]!r}. Check its name and PATH.")
    variables, attempt = {pair[1]: pair[2] for pair in pairs if pair}, os.urandom(16).hex()
    values = call("tokens_run", variables=variables, attempt=attempt, dir=folder)
    # Python ignores these, and the command would inherit that.
    for number in (signal.SIGPIPE, signal.SIGXFSZ):
        signal.signal(number, signal.SIG_DFL)
    try:
        os.execve(program, command, os.environ | values)
    except OSError as error:
        call("tokens_run_failed", attempt=attempt)
        raise SkillmemError(
            f"{program} did not start: {error.strerror}. No use was counted. If it is a script, "
            "check that its first line is `#!` and a program that exists."
        ) from None


@tokens.command(cls=TakesSecret)
@click.option(
    "--save-key",
    is_flag=True,
    help="Keep the Supabase key, for the timed sync. It is read as for `store` if not set.",
)
@json_option
def sync(save_key: bool, as_json: bool) -> None:
    """Exchange changes with your Supabase project."""
    key = os.environ.get("SUPABASE_KEY") or (read_secret("Supabase key") if save_key else None)
    done = call("tokens_sync", url=os.environ.get("SUPABASE_URL"), key=key, save_key=save_key)
    show(as_json, done, lambda _: say(f"Received {done['pulled']}, sent {done['pushed']}."))


@tokens.command()
def sql() -> None:
    """Print the SQL that prepares a Supabase project."""
    click.echo(call("tokens_sql"), nl=False)


@tokens.group("key")
def vault_key() -> None:
    """Carry the vault's key to a backup or to another machine."""


@vault_key.command("export")
@json_option
def export_key(as_json: bool) -> None:
    """Print the vault's key. Whoever has it and a copy of the vault has every token."""
    show(as_json, call("tokens_key_export"), lambda exported: say(exported["key"]))


@vault_key.command("import", cls=TakesSecret)
@click.option("--reseal", is_flag=True, help="Seal the tokens already here with this key.")
@key_file_option
@json_option
def import_key(reseal: bool, key_file: bool, as_json: bool) -> None:
    """Take on an exported key, read as for `store`."""
    result = call(
        "tokens_key_import", key=read_secret("Vault key"), reseal=reseal, key_file=key_file
    )
    show(as_json, result, lambda _: say(f"The vault is now sealed with key {result['key_id']}."))
