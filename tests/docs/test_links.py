"""Every relative link in a Markdown file leads to a file of the repository, and to its heading."""

import os
import re
from collections import Counter
from functools import cache
from pathlib import Path
from urllib.parse import unquote, urlsplit

import pytest
from commands import FENCED, ROOT, run

LISTING = run("git", "ls-files", "-z", "--cached", "--others", "--exclude-standard", cwd=ROOT)
FILES = {ROOT / name for name in LISTING.split("\0") if (ROOT / name).is_file()}
PATHS = FILES | {folder for file in FILES for folder in file.parents if folder.is_relative_to(ROOT)}
PAGES = sorted(file for file in FILES if file.suffix == ".md")
# Inline links and pictures, reference definitions, and HTML.
LINK = re.compile(r'(?m)(?:\]\(|^\[[^]]+\]: +|\b(?:src|href)=")([^\s)"]+)')


def links(markdown):
    return LINK.findall(re.sub(r"`[^`]*`", "", FENCED.sub("", markdown)))


@cache
def anchors(page):
    """As GitHub makes them from the headings."""
    headings = re.findall(r"(?m)^#+ +(.*)", FENCED.sub("", page.read_text()))
    titles = (re.sub(r"\]\(.*?\)", "", heading).strip().lower() for heading in headings)
    counts = Counter(re.sub(r"[^\w -]", "", title).replace(" ", "-") for title in titles)
    return {f"{name}-{at}" if at else name for name, count in counts.items() for at in range(count)}


def destination(page, link):
    path = unquote(urlsplit(link).path)
    return Path(os.path.normpath(page.parent / path)) if path else page


def broken(page, markdown):
    def resolves(link):
        target, anchor = destination(page, link), urlsplit(link).fragment
        if anchor and target.suffix == ".md":
            return target in FILES and anchor in anchors(target)
        return target in PATHS

    return [link for link in links(markdown) if not urlsplit(link).scheme and not resolves(link)]


@pytest.mark.parametrize("page", PAGES, ids=lambda page: str(page.relative_to(ROOT)))
def test_every_link_resolves(page):
    assert broken(page, page.read_text()) == []


def test_the_readme_leads_to_every_page_of_the_manual():
    readme = ROOT / "README.md"
    linked = {destination(readme, link) for link in links(readme.read_text())}
    assert [
        page.name for page in PAGES if page.parent == ROOT / "docs" and page not in linked
    ] == []


def test_broken_links_are_found():
    markdown = """
[good](docs/models.md#fly_lif), [`good`](#limits), [a folder](docs/), `[code](none.md)`
[no file](docs/none.md), [no heading](docs/models.md#none), <img src="none.png">, [outside](..)
[defined]: none.txt
"""
    expected = ["docs/none.md", "docs/models.md#none", "none.png", "..", "none.txt"]
    assert broken(ROOT / "README.md", markdown) == expected
