import signal

import pytest

from skillmemd.config import Config, ConfigError, edit_config, load_config
from skillmemd.errors import NewerFormat
from skillmemd.paths import expand
from tests.support.waiting import wait_for

pytestmark = pytest.mark.in_process

COMMENTED = '# Mine, café\n[memory]\nthreshold = 0.4  # on purpose\n\n[library]\npaths = ["~/x"]\n'
SAVED_AS = {
    "plain": lambda text: text.encode(),
    "bom": lambda text: text.encode("utf-8-sig"),
    "crlf": lambda text: text.replace("\n", "\r\n").encode(),
    "utf-16": lambda text: text.replace("\n", "\r\n").encode("utf-16"),
    "windows-1252": lambda text: text.encode("cp1252"),
}


def test_no_file_means_the_defaults(tmp_path):
    assert load_config(tmp_path / "config.toml") == (Config(), [])


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ("[memory]\nthreshold = 3", "memory.threshold is 3. It must be a number from 0 to 1"),
        ("[memory]\nthreshold = nan", "memory.threshold"),
        ('[memory]\nenabled = "yes"', "memory.enabled .* true or false"),
        ('[memory]\nrescore_interval = "soon"', "memory.rescore_interval .*90m"),
        ('[memory]\nrecency_half_life = "0d"', "above zero"),
        ("[memory]\nworking_memory_max = 0", "whole number from 1"),
        ("[memory]\nweights = {recency=0, frequency=0, context=0, feedback=0}", "weights"),
        ('[agents.claude]\nmode = "move"', 'agents.claude.mode .* "link" or "copy"'),
        ('[library]\npaths = "~/x"', "library.paths .* a list"),
        ('[library]\npaths = ["a\\u0000"]', "library.paths .* a list of folders"),
        ('[agents.claude]\nhome = "a\\u0000"', "agents.claude.home .* a folder"),
        pytest.param("x = " + "9" * 5000, "not valid TOML", id="endless number"),
        ("memory = 1", "must be a table"),
        ("[memory\n", "not valid TOML.*line 1"),
    ],
)
def test_a_bad_value_is_refused_with_its_key_and_what_is_allowed(tmp_path, text, words):
    (file := tmp_path / "config.toml").write_text(text)
    with pytest.raises(ConfigError, match=words):
        load_config(file)
    with pytest.raises(ConfigError):
        edit_config(file, {("routing", "top_k"): 3})
    assert file.read_text() == text


def test_a_newer_format_is_refused(tmp_path):
    (file := tmp_path / "config.toml").write_text("version = 2")
    with pytest.raises(NewerFormat):
        load_config(file)


@pytest.mark.parametrize("save", SAVED_AS.values(), ids=SAVED_AS)
def test_an_edit_keeps_comments_encoding_and_line_ends(tmp_path, save):
    (file := tmp_path / "config.toml").write_bytes(save(COMMENTED))
    assert load_config(file)[0].library.paths == ("~/x",)
    edit_config(file, {("memory", "threshold"): 0.5})
    assert file.read_bytes() == save(COMMENTED.replace("0.4", "0.5"))


def test_typed_paths_expand_in_one_place(tmp_path):
    assert expand(" ~/my skills ", tmp_path) == expand("$HOME/my skills", tmp_path)
    assert expand("~/my skills", tmp_path) == tmp_path / "my skills"
    assert str(expand(r"C:\Users\me\my skills", tmp_path)) == "/mnt/c/Users/me/my skills"


@pytest.mark.real_daemon
def test_a_running_daemon_keeps_its_last_good_config(home):
    for name in "abc":
        home.add_skill(name)
    home.configure({"memory.working_memory_max": 2})
    good = home.start().paths.config.read_text()
    home.paths.config.write_text(good.replace("max = 2", "max = -1"))
    home.daemon.send_signal(signal.SIGHUP)
    wait_for(lambda: "working_memory_max" in home.log.read_text())
    status = home.call("status")
    assert len(status["working_set"]) == 2 and "last good config" in status["problems"][0]
    home.paths.config.write_text(good.replace("max = 2", "max = 1\ntreshold = 1"))
    status = home.call("status")
    assert len(status["working_set"]) == 1 and status["problems"] == []
    assert "Did you mean memory.threshold?" in status["warnings"][0]


def test_a_switch_returns_only_once_it_is_applied_even_if_the_timer_saw_it_first(home):
    for name in "abc":
        home.add_skill(name)
    home.configure({"memory.working_memory_max": 1, "memory.rescore_interval": "5ms"})
    home.start().call("block", skill="a")
    settings = home.path / ".claude/settings.json"
    for state in ["on", "off"] * 10:
        home.call("set_adaptive", state=state)
        assert (settings.exists() and "skillOverrides" in settings.read_text()) == (state == "on")


def test_a_stray_byte_is_named_and_an_edit_keeps_it(tmp_path):
    (file := tmp_path / "config.toml").write_bytes(before := COMMENTED.encode("cp1252"))
    edit_config(file, {("agents", "claude", "home"): "/home/語"})
    config, (warning,) = load_config(file)
    assert file.read_bytes().startswith(before) and config.agent("claude").home == "/home/語"
    assert str(file) in warning and "Save it as UTF-8" in warning
