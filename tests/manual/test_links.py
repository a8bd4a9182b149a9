"""The pages can all be found, and their links lead somewhere."""

import re

import pytest

from manual.pages import INTERNALS, PAGES


def anchors(page):
    headings = re.findall(r"^#+ (.*)", page.read_text(), re.MULTILINE)
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


def test_the_contents_list_every_page():
    listed = set(re.findall(r"\]\(([\w/-]+)\.md", PAGES["contents"].read_text()))
    assert listed == PAGES.keys() - {"README", "contents"} | {"internals/README"}


def test_the_first_page_of_the_internals_lists_the_others():
    listed = re.findall(r"\]\(([\w-]+)\.md\)", INTERNALS["internals/README"].read_text())
    assert {f"internals/{name}" for name in (*listed, "README")} == INTERNALS.keys()


@pytest.mark.parametrize("name", PAGES | INTERNALS)
def test_no_link_is_broken(name):
    page = (PAGES | INTERNALS)[name]
    for path, anchor in re.findall(r"\]\(([\w./-]*)(?:#([\w-]+))?\)", page.read_text()):
        target = page.parent / path if path else page
        assert target.exists() and (not anchor or anchor in anchors(target)), f"{path}#{anchor}"
