import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from skillmemd.context.manifests import Manifest, parse_manifest

POM = """<?xml version="1.0" encoding="ISO-8859-1"?>
<project xmlns="http://maven.apache.org/POM/4.0.0">
  <!-- <description>An old plan</description> <module>gone</module> -->
  <parent><groupId>org.springframework</groupId><artifactId>parent</artifactId></parent>
  <licenses><license><description>Free</description></license></licenses>
  <artifactId>shop</artifactId>
  <description>Sells nuts &amp;
    bolts</description>
  <modules><module>api</module></modules>
</project>"""


@pytest.mark.parametrize(
    "text",
    [
        "packages: ['apps/*', \"!apps/old\"]",
        "packages:\n  # - 'gone/*'\n  - apps/*\n  - '!apps/old'\nonlyBuiltDependencies:\n  - x\n",
    ],
)
def test_pnpm_lists_its_packages_in_either_style(text):
    assert parse_manifest("pnpm-workspace.yaml", text).members == ["apps/*", "!apps/old"]


def test_only_a_poms_own_live_elements_count():
    assert parse_manifest("pom.xml", POM) == Manifest(
        "shop", "Sells nuts & bolts", dependencies=["org.springframework"], members=["api"]
    )


def test_a_gradle_include_may_run_over_several_lines():
    text = "// include 'old'\ninclude(\n  ':api',\n  ':web:app'\n)\nrootProject.name = 'shop'\n"
    assert parse_manifest("settings.gradle", text).members == ["api", "web/app"]


@settings(derandomize=True, deadline=None, database=None, max_examples=60)
@given(st.lists(st.sampled_from([*'[]{}<>:=,\n"&*a1', '"bin"', "packages", "project"])))
def test_a_damaged_manifest_is_no_error(pieces):
    for name in ("package.json", "pnpm-workspace.yaml", "pyproject.toml", "Cargo.toml", "pom.xml"):
        assert isinstance(parse_manifest(name, "".join(pieces)), Manifest)
