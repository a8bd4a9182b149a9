"""Every public name has a docstring that explains its parameters, its result and the errors that it raises itself."""

import ast
import inspect
import re
import textwrap

import pytest

import fortlane
import fortlane.numba.ops
from fortlane.runtime.data.records import Record
from fortlane.runtime.public import Public


def descendants(base):
    return {found for child in base.__subclasses__() for found in (child, *descendants(child))}


def is_ours(value):
    return getattr(value, "__module__", "").startswith("fortlane.")


def public_names(owner):
    if issubclass(owner, Exception):
        return ["cause", "at", "remedy"]
    if issubclass(owner, Public):
        return [*owner._public, *["__call__"] * ("__call__" in vars(owner))]
    return [name for name in (*vars(owner), *inspect.get_annotations(owner)) if not name.startswith("_")]


def definition(value):
    """The source is read, as the reference does, since a driver's `__doc__` is that of its kernel."""
    return ast.parse(textwrap.dedent(inspect.getsource(value))).body[0]


def docstring(value):
    return ast.get_docstring(definition(value)) or ""


def section(text, title):
    found = re.search(rf"^{title}:\n((?:    .*\n?)+)", text, re.MULTILINE)
    return textwrap.dedent(found[1]) if found else ""


def entries(text, title):
    return dict(re.findall(r"^\**(\w+): (.*(?:\n .*)*)", section(text, title), re.MULTILINE))


def check_function(function):
    node, text = definition(function), docstring(function)
    assert text.partition("\n")[0].endswith("."), "it has no summary"
    parameters = [name for name in inspect.signature(function).parameters if name != "self"]
    assert list(entries(text, "Args")) == parameters
    assert bool(section(text, "Returns")) == (ast.unparse(node.returns) != "None")
    raised = {ast.unparse(found.exc.func) for found in ast.walk(node) if isinstance(found, ast.Raise) and found.exc}
    assert raised <= entries(text, "Raises").keys()
    for sentence in (*entries(text, "Args").values(), *entries(text, "Raises").values()):
        assert sentence.strip().endswith(".")


EXPORTS = [getattr(fortlane, name) for name in fortlane.__all__]
CLASSES = sorted(
    {Record, *filter(inspect.isclass, EXPORTS), *filter(is_ours, descendants(Public))}, key=lambda owner: owner.__name__
)
ATTRIBUTES = [(owner, name) for owner in CLASSES for name in public_names(owner)]


@pytest.mark.parametrize("function", list(filter(inspect.isfunction, EXPORTS)), ids=lambda function: function.__name__)
def test_a_function_is_explained(function):
    check_function(function)


@pytest.mark.parametrize("owner", CLASSES, ids=lambda owner: owner.__name__)
def test_a_class_is_explained(owner):
    assert docstring(owner).partition("\n")[0].endswith(".")


@pytest.mark.parametrize(("owner", "name"), ATTRIBUTES, ids=[f"{owner.__name__}.{name}" for owner, name in ATTRIBUTES])
def test_a_method_or_attribute_is_explained(owner, name):
    value = getattr(owner, name, None)
    if isinstance(value, property):
        assert docstring(value.fget).endswith(".")
    elif inspect.isroutine(value):
        if is_ours(value):  # the others are those of Python's own mappings and futures
            check_function(inspect.unwrap(value))
    else:
        assert any(name in entries(docstring(base), "Attributes") for base in filter(is_ours, owner.__mro__))
