import re
from pathlib import Path

README = (Path(__file__).parents[1] / "README.md").read_text()


def test_the_example_prints_what_it_says(project, python, monkeypatch):
    blocks = dict(re.findall(r"```(\w+)\n(.*?)```", README, re.DOTALL))
    monkeypatch.chdir(project(blocks["c"], {"push.f90": blocks["fortran"]}).parent)
    assert python(blocks["python"]).strip() == blocks["python"].rpartition("#")[2].strip()


def test_every_page_is_listed():
    pages = {f"docs/{page.name}" for page in (Path(__file__).parents[1] / "docs").glob("*.md")}
    assert set(re.findall(r"\]\((docs/[\w-]+\.md)", README)) == pages
