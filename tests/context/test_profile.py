import json
import os
import subprocess
from pathlib import Path

import pytest

from skillmemd.context import survey
from skillmemd.context.git import run_git
from skillmemd.context.profile import detect_project
from skillmemd.context.root import find_root, remote_identity
from skillmemd.context.stacks import stack_named
from skillmemd.context.tasks import task_signals


@pytest.fixture(autouse=True)
def user(tmp_path, monkeypatch) -> Path:
    folder = tmp_path.resolve() / "user"
    folder.mkdir()
    for name in [name for name in os.environ if name.startswith(("GIT_", "XDG_"))]:
        monkeypatch.delenv(name)
    monkeypatch.setenv("HOME", str(folder))
    return folder


def git(root: Path, *args: str) -> None:
    identity = ["-c", "user.name=test", "-c", "user.email=test@example.invalid"]
    subprocess.run(["git", "-C", root, *identity, *args], check=True, capture_output=True)


def write(root: Path, files: dict[str, str]) -> Path:
    root.mkdir(parents=True, exist_ok=True)
    for name, text in files.items():
        (root / name).parent.mkdir(parents=True, exist_ok=True)
        (root / name).write_text(text)
    return root


def commit(root: Path, subject: str, files: dict[str, str]) -> Path:
    git(write(root, files), "init", "-b", "main")
    git(root, "add", "-A")
    git(root, "commit", "--allow-empty", "-m", subject)
    return root


def package(*names: str) -> str:
    return json.dumps({"name": "vue", "dependencies": dict.fromkeys(names, "1")})


GO_MOD = """module example.com/app
require github.com/spf13/cobra v1.8.0
require (
\tgithub.com/labstack/echo/v4 v4.1.0
\tgithub.com/gin-gonic/gin v1.9.0 // indirect
)
"""
PYPROJECT = """[project]
description = "not flask"
dependencies = ["Django>=5", "scikit_learn"]
[dependency-groups]
dev = ["pytest", {include-group = "x"}]
"""
POETRY = '[tool.poetry.group.web.dependencies]\nfastapi = "*"\n'
SETUP = 'setup(name="django",\n  install_requires=[\n    "celery[redis]",\n    "flask>=2",\n  ],\n)'
POM = "<project><groupId>org.springframework</groupId><!-- <groupId>junit</groupId> --></project>"
CSPROJ = '<Project Sdk="Microsoft.NET.Sdk.Web"><PackageReference Include="xunit" />'


@pytest.mark.parametrize(
    ("files", "kind", "frameworks", "build"),
    [
        ({"go.mod": GO_MOD}, "go", "cobra echo", "go"),
        ({"go.mod": "", "Makefile": ""}, "go", "", "make"),
        (
            {"pyproject.toml": PYPROJECT, "uv.lock": ""},
            "python",
            "django pytest scikit-learn",
            "uv",
        ),
        ({"pyproject.toml": POETRY, "poetry.lock": ""}, "python", "fastapi", "poetry"),
        ({"requirements.txt": "# django\n-r a.txt\ntorch==2\n"}, "python", "pytorch", "pip"),
        ({"setup.py": SETUP}, "python", "celery flask", "pip"),
        ({"package.json": package("react", "nextra")}, "javascript", "react", "npm"),
        ({"package.json": package("typescript"), "yarn.lock": ""}, "typescript", "", "yarn"),
        (
            {"package.json": package("@angular/core"), "tsconfig.json": ""},
            "typescript",
            "angular",
            "npm",
        ),
        ({"Cargo.toml": '[dependencies]\naxum = { version = "1" }'}, "rust", "axum", "cargo"),
        ({"pom.xml": POM}, "java", "spring", "maven"),
        (
            {"build.gradle": "testImplementation 'org.junit.jupiter:api:5'"},
            "java",
            "junit",
            "gradle",
        ),
        ({"Gemfile": "gem 'rails'\n# gem 'sinatra'"}, "ruby", "rails", "bundler"),
        ({"App.sln": "", "src/App.csproj": CSPROJ}, "csharp", "aspnet xunit", "dotnet"),
        (
            {"Gemfile": "", "package.json": "{}", "a.js": "", "b.js": "", "c.rb": ""},
            "javascript",
            "",
            "npm",
        ),
        ({"package.json": "{ torn"}, "javascript", "", "npm"),
        ({"package.json": "[" * 100_000}, "javascript", "", "npm"),
        ({"package.json": '{"dependencies": 3}'}, "javascript", "", "npm"),
    ],
)
def test_type_frameworks_and_build_system_without_git(user, files, kind, frameworks, build):
    root = write(user / "app", files)
    project = detect_project(write(root / "deep" / "er", {}), user)
    assert (project.root, project.id, project.task_signals) == (str(root), str(root), ())
    assert (project.project_type, project.build_system) == (kind, build)
    assert project.frameworks == tuple(frameworks.split())


def test_a_manifest_saved_by_powershell_reads_the_same(user):
    root = write(user / "app", {})
    (root / "requirements.txt").write_bytes("flask==3\r\n".encode("utf-16"))
    assert detect_project(root, user).frameworks == ("flask",)


def test_languages_leave_out_dependencies_and_survive_loops_and_pipes(user):
    files = ["go.mod", "a.go", "b.go", "cmd/c.go", "README.md", "node_modules/x/i.js"]
    root = write(user / "app", dict.fromkeys([*files, "env/pyvenv.cfg", "env/lib/x.py"], ""))
    (root / "loop").symlink_to(root)
    os.mkfifo(root / "package.json")
    assert detect_project(root, user).languages == {"go": 0.75, "markdown": 0.25}


def test_the_walk_is_bounded(user, monkeypatch):
    monkeypatch.setattr(survey, "MAX_ENTRIES", 3)
    root = write(user / "app", dict.fromkeys(["go.mod", "a.go", "z/b.rs", "z/c.rs"], ""))
    assert detect_project(root, user).languages == {"go": 1.0}


def test_the_home_folder_is_no_project(user):
    commit(user, "dotfiles", {"package.json": "{}"})
    assert detect_project(user, user) is None
    assert detect_project(write(user / "Downloads", {}), user) is None
    assert find_root(write(user / "app", {"go.mod": ""}), user) == user / "app"
    assert find_root(user / "gone" / "\0", user) is None


def test_a_monorepo_is_one_project_with_the_profile_of_the_package(user):
    files = {"api/go.mod": GO_MOD, "api/a.go": "", "api/b.go": "", "pnpm-lock.yaml": ""}
    files |= {"web/package.json": package("react"), "web/a.js": ""}
    root = commit(user / "mono", "start", files | {"examples/package.json": package("vue")})
    whole, web = detect_project(root, user), detect_project(root / "web", user)
    assert whole.root == web.root == str(root)
    assert (whole.project_type, whole.frameworks) == ("go", ("cobra", "echo", "react"))
    assert (web.project_type, web.frameworks, web.build_system) == (
        "javascript",
        ("react",),
        "pnpm",
    )


def test_worktrees_share_an_identity_and_keep_their_own_signals(user):
    root = commit(user / "app", "start", {"go.mod": "", "a_test.go": ""})
    git(root, "worktree", "add", "-b", "fix/login", str(user / "other"))
    main, other = detect_project(root, user), detect_project(user / "other", user)
    assert (other.root, other.id, other.main_root) == (str(user / "other"), main.id, str(root))
    assert (main.task_signals, other.task_signals) == ((), ("debugging",))
    git(root, "remote", "add", "fork", "git@example.com:someone/app.git")
    git(root, "remote", "add", "origin", "https://me:hunter2@example.com/team/app.git")
    assert detect_project(user / "other", user).id == "example.com/team/app"


def test_no_commits_a_detached_head_and_no_git_program(user, monkeypatch):
    root = write(user / "app", {})
    git(root, "init", "-b", "feature/cart")
    empty = detect_project(root, user)
    assert (empty.project_type, empty.task_signals) == (None, ("feature",))
    commit(root, "start", {"a.py": ""})
    commit(root, "Refactor the cart", {"tests/cart.py": ""})
    git(root, "checkout", "--detach")
    assert detect_project(root, user).task_signals == ("testing", "refactor")
    monkeypatch.setenv("PATH", str(user))
    assert detect_project(root, user).root == str(root)


@pytest.mark.parametrize(
    ("branch", "subject", "signals"),
    [
        ("prefix-tree", "Use the latest contest rules", ()),
        ("defeat-ladybug", "Fix the feature", ()),
        ("bugfix/42", "", ("debugging",)),
        ("me/fixLogin", "test: cover login", ("debugging", "testing")),
        ("feat_cart", "Clean up", ("feature", "refactor")),
    ],
)
def test_task_signals_are_whole_words(branch, subject, signals):
    assert task_signals(branch, [subject], ["src/latest.py", "contests/a.go"]) == signals


@pytest.mark.parametrize(
    "url",
    [
        "git@example.com:Team/app.git",
        "ssh://git@example.com:2222/team/app",
        "https://me:p@ss/w#rd@Example.com/team/app.git/",
        "https://example.com/team/app?token=secret",
    ],
)
def test_every_spelling_of_a_remote_is_one_identity(url):
    assert remote_identity(url) == "example.com/team/app"


@pytest.mark.parametrize("url", ["/srv/app.git", "../app", "file:///srv/app", "C:\\app", ""])
def test_a_local_remote_is_no_identity(url):
    assert remote_identity(url) == ""


def test_a_repository_cannot_make_git_run_a_program(user):
    root = commit(user / "app", "start", {"a.txt": "1", ".gitattributes": "* filter=a=b diff=d"})
    commit(root, "more", {"a.txt": "2"})
    ran = user / "ran"
    program = write(user, {"program": f"#!/bin/sh\ntouch '{ran}'\ncat\n"}) / "program"
    program.chmod(0o755)
    keys = ["core.fsmonitor", "core.pager", "diff.external", "diff.d.textconv", "filter.a=b.clean"]
    for key in keys:
        git(root, "config", key, str(program))
    write(root, {"a.txt": "3"})
    assert detect_project(root, user) is not None
    assert b"a.txt" in run_git(root, "status", "--porcelain")
    assert b"+3" in run_git(root, "diff")
    assert b"+2" in run_git(root, "log", "-p")
    assert not ran.exists()
    git(root, "config", "--unset", "core.fsmonitor")
    git(root, "hash-object", "a.txt")
    assert ran.exists(), "plain git runs it, so the checks above mean something"


def test_git_is_bounded_in_time_and_output(user):
    root = commit(user / "app", "x" * 1000, {})
    assert run_git(root, "log", "--format=%s", limit=10) == b"x" * 10
    assert run_git(root, "log", "no-such-branch") is None
    os.mkfifo(user / "pipe")
    git(root, "config", "include.path", str(user / "pipe"))
    assert run_git(root, "log", timeout=0.2) is None


@pytest.mark.parametrize(
    ("ref", "text", "kinds", "frameworks"),
    [
        ("review", "Go through the diff, click next and react to it.", "", ""),
        ("go-testing", "Table-driven tests.", "go", ""),
        ("lint", "Lint code written in Go or C#.", "go csharp", ""),
        ("pages", "Routing in Next.js with React.", "javascript typescript", "next react"),
        ("orm", "Tune django queries.", "python", "django"),
        ("deploy", "Ship to AWS.", "", "aws"),
    ],
)
def test_the_stack_that_a_skill_names(ref, text, kinds, frameworks):
    assert stack_named(ref, text) == (set(kinds.split()), set(frameworks.split()))
