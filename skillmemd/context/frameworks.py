"""The frameworks that a project's manifests depend on."""

import re
from pathlib import Path

from skillmemd.context.manifests import parse_manifest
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


#: By the names of the manifests that list them.
_PACKAGES = {
    r"package\.json": _NODE,
    r"pyproject\.toml|Pipfile|setup\.(py|cfg)|requirements.*\.(txt|in)": _PYTHON,
    r"go\.mod": _GO,
    r"Cargo\.toml": _RUST,
    r"pom\.xml|build\.gradle(\.kts)?": _JAVA,
    r"Gemfile|.*\.gemspec": _RUBY,
    r".*\.csproj": _DOTNET,
}
_MANIFEST = re.compile("|".join(_PACKAGES))


def frameworks_in(manifest: Path) -> set[str]:
    """What one file depends on. A file that is no manifest, or is damaged, names nothing."""
    found: set[str] = set()
    for pattern, known in _PACKAGES.items():
        if re.fullmatch(pattern, manifest.name):
            for package in parse_manifest(manifest.name, read_small(manifest)).dependencies:
                name = package[:200].lower()
                prefixes = (name[: cut.start()] for cut in re.finditer("[./]|$", name))
                found.update(known[prefix] for prefix in prefixes if prefix in known)
    return found


def lists_dependencies(name: str) -> bool:
    return _MANIFEST.fullmatch(name) is not None
