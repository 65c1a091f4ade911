"""The frameworks that a project's manifests depend on."""

import json
import re
import tomllib
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

from skillmemd.context.markers import read_small


def _table(plain: str, **renamed: str) -> dict[str, str]:
    """Package to framework: those in `plain` keep their names; `renamed` lists the others."""
    table = {name: name for name in plain.split()}
    for framework, packages in renamed.items():
        table |= dict.fromkeys(packages.split(), framework.replace("_", "-"))
    return table


# A package matches an entry when it is that entry, or lies below it (`@angular/core`,
# `github.com/labstack/echo/v4`, `org.junit.jupiter`).
_NODE = _table(
    "astro cypress electron eslint expo express fastify graphql hono jest koa mocha mongoose next "
    "nuxt playwright preact prisma react react-native redux storybook stripe svelte tailwindcss "
    "typescript vite vitest vue webpack",
    angular="@angular",
    drizzle="drizzle-orm",
    nestjs="@nestjs",
    playwright="@playwright",
    prisma="@prisma",
    redux="@reduxjs",
    remix="@remix-run",
    solid="solid-js",
    storybook="@storybook",
    supabase="@supabase",
    svelte="@sveltejs",
    threejs="three",
    trpc="@trpc",
)
_PYTHON = _table(
    "aiohttp celery click django fastapi flask gradio jax langchain matplotlib numpy pandas "
    "playwright polars pydantic pyspark pytest scikit-learn scipy scrapy selenium sqlalchemy "
    "starlette streamlit tensorflow tornado transformers typer",
    airflow="apache-airflow",
    aws="boto3",
    dbt="dbt-core",
    django="djangorestframework",
    langchain="langchain-core",
    pytorch="torch",
)
_GO = _table(
    "",
    bubbletea="github.com/charmbracelet/bubbletea",
    chi="github.com/go-chi/chi",
    cobra="github.com/spf13/cobra",
    echo="github.com/labstack/echo",
    fiber="github.com/gofiber/fiber",
    gin="github.com/gin-gonic/gin",
    gorilla="github.com/gorilla",
    gorm="gorm.io",
    grpc="google.golang.org/grpc",
    kubernetes="k8s.io/client-go sigs.k8s.io/controller-runtime",
    testify="github.com/stretchr/testify",
    viper="github.com/spf13/viper",
)
_RUST = _table(
    "axum bevy clap diesel leptos ratatui rocket serde sqlx tauri tokio tonic warp",
    actix="actix actix-web",
)
_JAVA = _table(
    "",
    android="com.android androidx",
    hibernate="org.hibernate",
    junit="junit org.junit",
    ktor="io.ktor",
    micronaut="io.micronaut",
    mockito="org.mockito",
    quarkus="io.quarkus",
    spring="org.springframework",
)
_RUBY = _table("hanami jekyll minitest rails rspec sidekiq sinatra", rspec="rspec-rails")
_DOTNET = _table(
    "avalonia nunit xunit",
    aspnet="microsoft.aspnetcore microsoft.net.sdk.web",
    blazor="microsoft.aspnetcore.components microsoft.net.sdk.blazorwebassembly",
    entity_framework="microsoft.entityframeworkcore",
    maui="microsoft.maui",
)
#: The frameworks that we know, by the project types that use them.
ECOSYSTEMS = {
    ("typescript", "javascript"): set(_NODE.values()) - {"typescript"},
    ("python",): set(_PYTHON.values()),
    ("go",): set(_GO.values()),
    ("rust",): set(_RUST.values()),
    ("java",): set(_JAVA.values()),
    ("ruby",): set(_RUBY.values()),
    ("csharp",): set(_DOTNET.values()),
}


def frameworks_in(manifest: Path) -> set[str]:
    """What one file depends on. A file that is no manifest, or is damaged, names nothing."""
    if (reader := _reader(manifest.name)) is None:
        return set()
    packages, known = reader
    found: set[str] = set()
    try:
        for package in packages(read_small(manifest)):
            name = package[:200].lower()
            prefixes = (name[: cut.start()] for cut in re.finditer("[./]|$", name))
            found.update(known[prefix] for prefix in prefixes if prefix in known)
    except (ValueError, RecursionError):
        pass
    return found


def is_manifest(name: str) -> bool:
    return _reader(name) is not None


def _reader(name: str) -> tuple[Callable[[str], Iterator[str]], dict[str, str]] | None:
    if name.startswith("requirements") and name.endswith((".txt", ".in")):
        return _requirements, _PYTHON
    if name.endswith(".csproj"):
        return _matches(r'(?:Reference\s+Include|Sdk)="([\w.]+)"'), _DOTNET
    if name.endswith(".gemspec"):
        return _matches(r"""add_\w{0,16}dependency[ (]+["']([\w-]+)"""), _RUBY
    return _MANIFESTS.get(name)


def _matches(pattern: str) -> Callable[[str], Iterator[str]]:
    def packages(text: str) -> Iterator[str]:
        uncommented = re.sub(r"(?m)^[ \t]*(?://|#).*|<!--(?s:.*?)(?:-->|\Z)", "", text)
        return (match[1] for match in re.finditer(pattern, uncommented, re.MULTILINE))

    return packages


def _requirements(text: str) -> Iterator[str]:
    return (re.sub("[_.]", "-", name) for name in re.findall(r"(?m)^[ \t]*(\w[\w.-]*)", text))


def _setup_py(text: str) -> Iterator[str]:
    for listed in re.findall(r"(?ms)_requires?\s*=\s*[\[{](.{0,2000}?)[\]}][,)]*$", text[:65536]):
        yield from _requirements("\n".join(re.findall(r"""["']([^"']+)["']""", listed)))


def _declared(table: Any, *, inside: bool = False) -> Iterator[str]:
    """The packages under every key that says `dependencies`, however deep a tool puts it."""
    for key, value in table.items() if isinstance(table, dict) else ():
        if inside and not isinstance(value, list):
            yield key
        elif inside or re.search("dependenc|^(dev-)?packages$", key, re.IGNORECASE):
            if isinstance(value, list):
                yield from (item for item in value if isinstance(item, str))
            else:
                yield from _declared(value, inside=True)
        else:
            yield from _declared(value)


def _toml(text: str) -> Iterator[str]:
    return _requirements("\n".join(_declared(tomllib.loads(text))))


def _package_json(text: str) -> Iterator[str]:
    return _declared(json.loads(text))


_GRADLE = _matches(r"""["']([a-z][\w.-]+)[:"']""")
_MANIFESTS = {
    "package.json": (_package_json, _NODE),
    "pyproject.toml": (_toml, _PYTHON),
    "Pipfile": (_toml, _PYTHON),
    "setup.py": (_setup_py, _PYTHON),
    "setup.cfg": (_matches(r"^[ \t]+([\w-]+)(?=[<>=~!\[ ;]|$)"), _PYTHON),
    "go.mod": (_matches(r"^(?:require)?[ \t]+([\w./-]+) v\S+(?!.*// indirect)"), _GO),
    "Cargo.toml": (_toml, _RUST),
    "pom.xml": (_matches(r"<groupId>\s*([\w.-]+)"), _JAVA),
    "build.gradle": (_GRADLE, _JAVA),
    "build.gradle.kts": (_GRADLE, _JAVA),
    "Gemfile": (_matches(r"""^[ \t]*gem[ (]+["']([\w-]+)"""), _RUBY),
}
