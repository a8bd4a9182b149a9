"""The manual stays short enough to read."""

from manual.pages import PAGES


def test_guide_and_reference_have_under_16000_words():
    """What the site generates from the source is not counted. Code, and the bars of tables, are."""
    pages = [page for name, page in PAGES.items() if name.startswith(("guide/", "reference/"))]
    assert 0 < sum(len(page.read_text().split()) for page in pages) < 16_000
