"""Jinja2 templates. Each stage keeps its own in a folder `templates`."""

from __future__ import annotations

from pathlib import Path

from jinja2 import Environment, FileSystemLoader, StrictUndefined

_ENVIRONMENT = Environment(
    loader=FileSystemLoader(Path(__file__).parent),
    undefined=StrictUndefined,
    trim_blocks=True,
    lstrip_blocks=True,
    auto_reload=False,
)
_ENVIRONMENT.filters["meson"] = lambda text: "'{}'".format(
    str(text).replace("\\", "\\\\").replace("'", "\\'").replace("\n", "\\n")
)


def render(template: str, /, **values: object) -> str:
    """Fill in a template, which is named by its package and its file, as in `build/meson.build`."""
    package, _, name = template.rpartition("/")
    return _ENVIRONMENT.get_template(f"{package}/templates/{name}.j2").render(values)
