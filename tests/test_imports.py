"""What the applications may import. `make lint` checks the layers of fortlane itself."""

import ast
from pathlib import Path

import fortlane
import fortlane_apps


def imports(package):
    """Each module, with each dotted name that it imports, in a function or for its annotations too."""
    root = Path(package.__file__).parent
    for path in root.rglob("*.py"):
        module = ".".join(path.relative_to(root.parent).with_suffix("").parts)
        for node in ast.walk(ast.parse(path.read_bytes())):
            if isinstance(node, ast.Import | ast.ImportFrom):
                prefix = f"{node.module}." if isinstance(node, ast.ImportFrom) else ""
                yield from ((module, prefix + each.name) for each in node.names)


def test_an_application_imports_only_the_public_interface_and_what_all_share():
    for module, name in imports(fortlane_apps):
        package, _, rest = name.partition(".")
        if package == "fortlane":
            assert rest in ("", *fortlane.__all__), module
        elif package == "fortlane_apps":
            assert rest.split(".")[0] in ("common", module.split(".")[1]), module
