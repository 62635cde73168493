"""The names of docs/api.md have numpydoc docstrings. pytest runs their examples as doctests."""

import inspect
import re
from functools import cached_property
from pathlib import Path
from pkgutil import resolve_name

import pytest
from sklearn.base import BaseEstimator

import dasksub

DOCS = Path(__file__).parents[1] / "docs"
MANUAL = "".join(page.read_text("utf-8") for page in DOCS.glob("*.md"))
PAGE = (DOCS / "api.md").read_text("utf-8")
LISTED = {name: resolve_name(name) for name in re.findall(r"(?m)^   ~?(dasksub\.\S+)$", PAGE)}


def members_of(cls):
    """The methods and properties that dasksub gives this class."""
    for name, member in inspect.getmembers_static(cls):
        if isinstance(member, property | cached_property):
            member = member.fget if isinstance(member, property) else member.func
        member = inspect.unwrap(member)
        own = inspect.isfunction(member) and member.__module__.startswith("dasksub")
        if own and not name.startswith("_"):
            yield name, member


def sections_of(item):
    parts = re.split(r"(?m)^(\w[\w ]*)\n-{3,}\n", inspect.getdoc(item) or "")
    return dict(zip(["Summary", *parts[1::2]], parts[::2], strict=True))


def is_public(name, member):
    """Whether it is a view of results, the manual calls it, or the reference shows it."""
    is_view = member.__qualname__.startswith(("Results.", "Plots.", "Comparison."))
    return is_view or re.search(rf"[`.]{name}\(", MANUAL) or len(sections_of(member)) > 1


def undocumented_parameters(item):
    sections = sections_of(item)
    text = sections.get("Parameters", "") + sections.get("Attributes", "")
    described = re.findall(r"\w+", " ".join(re.findall(r"(?m)^\S[^:\n]*", text)))
    return set(inspect.signature(item).parameters) - {"self", *described}


def test_every_export_is_in_the_reference():
    assert {f"dasksub.{name}" for name in dasksub.__all__} <= set(LISTED)


@pytest.mark.parametrize("name", LISTED)
def test_a_public_name_has_an_example_and_describes_its_parameters(name):
    item = LISTED[name]
    assert ">>>" in sections_of(item).get("Examples", "")
    if inspect.isfunction(item):
        assert not undocumented_parameters(item)
    elif issubclass(item, BaseEstimator):
        assert not undocumented_parameters(item)
        assert "Attributes" in sections_of(item)


@pytest.mark.parametrize("name", [name for name, item in LISTED.items() if inspect.isclass(item)])
def test_a_public_method_or_view_has_an_example_and_describes_its_parameters(name):
    faults = {}
    for view, member in members_of(LISTED[name]):
        if not is_public(view, member):
            continue
        if missing := undocumented_parameters(member):
            faults[view] = f"does not describe {sorted(missing)}"
        elif ">>>" not in sections_of(member).get("Examples", ""):
            faults[view] = "has no example"
    assert not faults
