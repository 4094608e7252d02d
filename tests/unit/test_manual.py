"""The manual's links lead somewhere, and so do the references to it in the code."""

import re

import pytest
from lab.paths import PROJECT

from tools import error_codes

PAGES = sorted([*PROJECT.glob("*.md"), *PROJECT.glob("docs/*.md")])
CITING = ("awx", "inventories", "molecule", "playbooks", "plugins", "roles", "tools")
# Comments cite these pages of other projects: the Talos Image Factory's.
FOREIGN = {"docs/api.md"}


def prose(page):
    return re.sub(r"(?s)```.*?```", "", page.read_text())


def resolves(link, folder, page=None):
    path, _, anchor = link.partition("#")
    target = folder / path if path else page
    if not anchor or not target.exists():
        return target.exists()
    headings = re.findall(r"(?m)^#+ (.*)", prose(target))
    return anchor in (re.sub(r"[^\w -]", "", heading).lower().replace(" ", "-") for heading in headings)


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_every_relative_link_and_anchor_resolves(page):
    links = re.findall(r"\]\((?!\w+:)([^)\s]+)\)", prose(page))
    assert [link for link in links if not resolves(link, page.parent, page)] == []


def test_every_page_that_the_code_cites_exists():
    files = [path for name in CITING for path in (PROJECT / name).rglob("*") if path.suffix in (".py", ".sh", ".yml")]
    cited = {link for path in files for link in re.findall(r"docs/[\w{}-]+\.md(?:#[\w-]+)?", path.read_text())}
    links = {link.format(platform=platform) for link in cited - FOREIGN for platform in ("talos", "okd")}
    assert "docs/awx.md#approval" in links
    assert {link for link in links if not resolves(link, PROJECT)} == set()


def test_the_readme_lists_every_page():
    readme = (PROJECT / "README.md").read_text()
    assert [page.name for page in PROJECT.glob("docs/*.md") if f"(docs/{page.name})" not in readme] == []


def test_the_table_of_error_codes_is_current():
    assert error_codes.PAGE.read_text() == error_codes.page(), "Run make docs."
