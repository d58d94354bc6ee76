"""Validates the numpydoc docstring of every public name, and runs its examples."""

import doctest
import inspect
from importlib import import_module
from pathlib import Path

import matplotlib.pyplot as plt
import pytest
from numpydoc.validate import validate

import logitcore as lc
from logitcore.results.result import Result
from logitcore.sklearn import LogitClassifier

# Extended summaries and cross-references are optional, and the summary starts on the first line.
OPTIONAL_CHECKS = {"ES01", "SA01", "GL01", "GL02", "RT01"}


def list_public_objects():
    objects = [getattr(lc, name) for name in lc.__all__] + [LogitClassifier]
    objects += [getattr(lc.plot, name) for name in lc.plot.__all__]
    objects += [lc.datasets.heart, lc.datasets.wells]
    return [x for x in objects if inspect.isfunction(x) or inspect.isclass(x)]


def list_documented_methods():
    classes = [x for x in list_public_objects() if inspect.isclass(x)]
    methods = {x for cls in classes for _, x in inspect.getmembers(cls, inspect.isfunction)}
    return sorted(
        (
            x
            for x in methods
            if x.__module__.startswith(("logitcore.results", "logitcore.sklearn"))
            and not x.__name__.startswith("_")
            and (x.__doc__ or not hasattr(x, "__override__"))  # `help` shows the base's docstring.
            and "internal" not in (x.__doc__ or "")
        ),
        key=get_qualified_name,
    )


def get_qualified_name(documented):
    return f"{documented.__module__}.{documented.__qualname__}"


@pytest.mark.parametrize(
    "documented", list_public_objects() + list_documented_methods(), ids=get_qualified_name
)
def test_docstring_follows_numpydoc(documented):
    ignored = set(OPTIONAL_CHECKS)
    if "." in documented.__qualname__ or inspect.isclass(documented):
        ignored.add("EX01")
    if inspect.isclass(documented) and issubclass(documented, Result):  # Users construct none.
        ignored.add("PR01")
    errors = validate(get_qualified_name(documented))["errors"]
    assert [error for error in errors if error[0] not in ignored] == []


def list_modules_with_examples():
    root = Path(lc.__file__).parent
    paths = [x for x in sorted(root.rglob("*.py")) if ">>> " in x.read_text("utf-8")]
    parts = [x.relative_to(root.parent).with_suffix("").parts for x in paths]
    return [".".join(x).removesuffix(".__init__") for x in parts]


@pytest.mark.parametrize("module", list_modules_with_examples())
def test_examples_run(module):
    results = doctest.testmod(import_module(module), optionflags=doctest.NORMALIZE_WHITESPACE)
    plt.close("all")
    assert results.attempted > results.failed == 0
