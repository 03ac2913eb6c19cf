"""The manual's links lead somewhere, and every page can be reached from the README."""

import re
from collections import Counter

from markdown_it import MarkdownIt

from support.user import ROOT

PAGES = [ROOT / "README.md", ROOT / "CHANGELOG.md", *(ROOT / "docs").glob("*.md")]
TOKENS = {page: MarkdownIt().enable("table").parse(page.read_text()) for page in PAGES}


def links_in(page):
    """Each as the file that it names, and its anchor."""
    inline = [child for token in TOKENS[page] for child in token.children or ()]
    for target in filter(
        None, (each.attrs.get("href") or each.attrs.get("src") for each in inline)
    ):
        if not re.match(r"\w+:", target):
            name, _, anchor = target.partition("#")
            yield (page.parent / name).resolve() if name else page, anchor


def anchors_in(page):
    """As GitHub makes them."""
    seen = Counter()
    for opening, heading in zip(TOKENS[page], TOKENS[page][1:], strict=False):
        if opening.type == "heading_open":
            text = "".join(child.content for child in heading.children)
            name = re.sub(r"[^\w\- ]", "", text.lower()).replace(" ", "-")
            yield f"{name}-{seen[name]}" if seen[name] else name
            seen[name] += 1


def test_no_link_or_anchor_is_dead():
    dead = [
        f"{page.name}: {file.name}#{anchor}"
        for page in PAGES
        for file, anchor in links_in(page)
        if not file.exists() or (anchor and file in TOKENS and anchor not in anchors_in(file))
    ]
    assert dead == []


def test_the_readme_links_to_every_page():
    linked = {file for file, _ in links_in(PAGES[0])}
    assert [page.name for page in PAGES[1:] if page not in linked] == []
