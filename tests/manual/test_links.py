"""The pages can all be found, and their links lead somewhere."""

import re

import pytest

from manual.pages import PAGES


def anchors(page):
    headings = re.findall(r"^#+ (.*)", page.read_text(), re.MULTILINE)
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


def test_the_readme_lists_every_page():
    assert set(re.findall(r"\]\(docs/([\w-]+)\.md", PAGES["README"].read_text())) == PAGES.keys() - {"README"}


@pytest.mark.parametrize("name", PAGES)
def test_no_link_is_broken(name):
    page = PAGES[name]
    for path, anchor in re.findall(r"\]\(([\w./-]*)(?:#([\w-]+))?\)", page.read_text()):
        target = page.parent / path if path else page
        assert target.exists() and (not anchor or anchor in anchors(target)), f"{path}#{anchor}"
