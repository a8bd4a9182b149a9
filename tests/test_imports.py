"""Imports run one way, in the order of docs/architecture.md."""

import ast
from pathlib import Path

import fortlane
import fortlane_apps

ORDER = """errors resources digests extras templating runtime build
    ir read resolve flow inline classify outline lanes emit ops bind generate building standalone device
    tuning.store loading verification jit tuning starter doctor cli __init__ __main__"""
PLACES = {f"fortlane.{name}": place for place, name in enumerate(ORDER.split())}
# numba asks an object for its type, and `load` reports to a tuning session that is under way.
CALLBACKS = {("fortlane.runtime", "fortlane.jit"), ("fortlane.loading", "fortlane.tuning")}


def imports(package):
    """Each module, with each dotted name that it imports, in a function or for its annotations too."""
    root = Path(package.__file__).parent
    for path in root.rglob("*.py"):
        module = ".".join(path.relative_to(root.parent).with_suffix("").parts)
        for node in ast.walk(ast.parse(path.read_bytes())):
            if isinstance(node, ast.Import | ast.ImportFrom):
                prefix = f"{node.module}." if isinstance(node, ast.ImportFrom) else ""
                yield from ((module, prefix + each.name) for each in node.names)


def stage(name):
    return max((each for each in PLACES if f"{name}.".startswith(f"{each}.")), key=len)


def test_a_stage_imports_only_earlier_ones():
    own = [(module, name) for module, name in imports(fortlane) if name.startswith("fortlane.")]
    upward = [(module, name) for module, name in own if PLACES[stage(name)] > PLACES[stage(module)]]
    assert own
    assert [pair for pair in upward if tuple(map(stage, pair)) not in CALLBACKS] == []


def test_an_application_imports_only_the_public_interface_and_what_all_share():
    for module, name in imports(fortlane_apps):
        package, _, rest = name.partition(".")
        if package == "fortlane":
            assert rest in ("", *fortlane.__all__), module
        elif package == "fortlane_apps":
            assert rest.split(".")[0] in ("common", module.split(".")[1]), module
