"""Every name that users can reach is documented in numpydoc's form."""

import inspect
import re
from enum import Enum
from functools import cached_property
from importlib import import_module

import pytest

from symident.atlases.survey import Atlas
from symident.bounds.results import Bounds, Range
from symident.conditions import Condition
from symident.estimate.fits import Fit, Fits
from symident.jacobian import Jacobian
from symident.proofs.proof import Proof
from symident.records import Counterexample, Obstruction
from symident.results import KnownSets, Verification
from symident.suggest.results import Change, Suggestion, Suggestions
from symident.suggest.verdict_table import LevelTable
from symident.sweep import Runner

PACKAGES = ["symident", "symident.coarse", "symident.edit", "symident.teach", "symident.appendix"]
ANSWERS = [Atlas, Bounds, Fit, Fits, Jacobian, KnownSets, LevelTable, Suggestions, Verification]
PARTS = [Change, Condition, Counterexample, Obstruction, Proof, Range, Suggestion]


def reachable():
    """Yield the exported names and the types of answers, then the public members of each class."""
    modules = map(import_module, PACKAGES)
    exported = [getattr(module, name) for module in modules for name in module.__all__]
    for thing in filter(callable, [*exported, *ANSWERS, *PARTS, Runner]):
        yield thing
        members = inspect.getmembers(thing) if inspect.isclass(thing) else []
        for name, member in members:
            if isinstance(member, cached_property):
                member = property(member.func)
            function = member.fget if isinstance(member, property) else member
            is_ours = str(getattr(function, "__module__", "")).startswith("symident")
            if inspect.isroutine(function) and is_ours and not name.startswith("_"):
                if isinstance(member, property) and name in listed(thing):
                    continue
                yield function


def listed(thing):
    """Return the names that a docstring gives under Parameters or Attributes."""
    heads = r"^(?:Parameters|Attributes)\n-+\n(.*?)(?=^\w[\w ]*\n-+\n|\Z)"
    sections = re.findall(heads, inspect.getdoc(thing) or "", re.M | re.S)
    entries = re.findall(r"^[\w*, ]*?\w(?= :|$)", "\n".join(sections), re.M)
    return {name.strip("*") for entry in entries for name in entry.split(", ")}


def parameters(thing):
    if inspect.isclass(thing) and issubclass(thing, Enum | Exception):
        return set()
    names = inspect.signature(thing).parameters
    return {name for name in names if name != "self" and not name.startswith("_")}


@pytest.mark.parametrize("thing", [*dict.fromkeys(reachable())], ids=lambda f: f.__qualname__)
def test_a_public_name_has_a_docstring_that_lists_its_parameters(thing):
    assert inspect.getdoc(thing)
    assert parameters(thing) - listed(thing) == set()
