"""Count parameters and equations, with numbers or with K levels, and say what the count shows."""

import itertools
import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import NamedTuple

from flint import fmpz_mpoly as Polynomial
from flint import fmpz_mpoly_ctx

from symident.teach import phrasing, problems, routes
from symident.teach.diagrams import LETTERS, Diagram
from symident.teach.problems import Key, Part, Posed, Words, confirm
from symident.teach.prose import maths
from symident.teach.stable_rng import StableRng

_words = partial(phrasing.words, "count")

_MAX_PARAMETERS = 60
_RING = fmpz_mpoly_ctx.get(("K",))
_ONE = _RING.constant(1)


@dataclass(frozen=True)
class Given:
    diagram: Diagram
    general: list[str]
    """The variables that have K levels."""


def draw(rng: StableRng, difficulty: str) -> Given:
    too_few = rng.chance(1, 2)
    while True:
        count = 2 if difficulty == "easy" or rng.chance(1, 3) else 3
        letters = rng.pick(LETTERS)[:count]
        missing = 1 + rng.chance(2, 3)
        diagram = Diagram.random(rng, letters, missing, count + rng.below(count + 1))
        if difficulty != "easy" and missing == 2 and rng.chance(1, 3):
            diagram = _with_dropout(diagram)
        sizes = (2, 2, 3) if difficulty == "easy" else (2, 2, 3, 3, 4)
        diagram = diagram.with_levels({name: rng.pick(sizes) for name in letters})
        general = rng.some(letters, 1 + rng.chance(1, 3)) if difficulty == "hard" else []
        diagram = diagram.with_levels(dict.fromkeys(general, rng.pick((2, 3, 4, 5))))
        parameters, cells = (int(_total(rows)(0)) for rows in _rows(diagram, ()))
        if diagram.is_joined and parameters <= _MAX_PARAMETERS and (parameters >= cells) == too_few:
            return Given(diagram, general)


def pose(given: Given) -> Posed:
    diagram, general = given.diagram, given.general
    entries, patterns = _rows(diagram, general)
    parameters, cells = _total(entries), _total(patterns)
    equations = cells - 1
    for k in (2, 3, 4, 5) if general else (0,):
        layout = diagram.with_levels(dict.fromkeys(general, k)).layout
        counted = layout.size, len(list(layout.cells(layout.observed)))
        confirm(counted == (parameters(k), cells(k)), "a count")
    without_indicators = _total(entries[: len(diagram.variables)])
    return _words("statement", general, diagram=diagram).passages, [
        _counted(
            _words("parameters", diagram, entries, parameters), parameters, without_indicators
        ),
        _counted(_words("equations", patterns, equations), equations, cells),
        _conclusion(diagram, general, parameters, equations),
    ]


def _with_dropout(diagram: Diagram) -> Diagram:
    early, late = (f"R_{name}" for name in diagram.missing)
    edges = tuple(edge for edge in diagram.edges if edge[0] not in diagram.indicators)
    levels = tuple((node, 2) for node in (*diagram.variables, early, late))
    return replace(diagram, levels=levels, edges=(*edges, (early, late)), monotone=True)


class Row(NamedTuple):
    label: str
    factors: list[Polynomial]

    @property
    def product(self) -> Polynomial:
        return math.prod(self.factors, start=_ONE)


def _rows(diagram: Diagram, general: Sequence[str]) -> tuple[list[Row], list[Row]]:
    """Return the free entries of each table, and the cells of each pattern."""
    size = {n: _RING.gen(0) if n in general else _RING.constant(k) for n, k in diagram.levels}
    entries: list[Row] = []
    for node, parents in diagram.parents.items():
        ranging = [p for p in parents if not (diagram.monotone and p in diagram.indicators)]
        factors = [size[parent] for parent in ranging] or [_ONE]
        entries.append(Row(f"${node}$", [*factors, size[node] - 1]))
    patterns: list[Row] = []
    for pattern in itertools.product((1, 0), repeat=len(diagram.missing)):
        if not diagram.monotone or pattern != (0, 1):
            hidden = [v for v, seen in zip(diagram.missing, pattern, strict=True) if not seen]
            shown = [name for name in diagram.variables if name not in hidden]
            patterns.append(Row(maths(shown), [size[name] for name in shown] or [_ONE]))
    return entries, patterns


def _total(rows: Sequence[Row]) -> Polynomial:
    return sum((row.product for row in rows), _RING.constant(0))


def _counted(words: Words, count: Polynomial, slip: Polynomial) -> Part:
    """`slip` is the likeliest wrong count."""
    if count.is_constant():
        return problems.number(words, int(count(0)), int(slip(0)))
    key: Key = {"wrong": words.wrong, "slips": [(str(slip), words.slip)]}
    return problems.part("polynomial", words, {"names": ["K"]}, str(count), key)


def _conclusion(
    diagram: Diagram, general: Sequence[str], parameters: Polynomial, equations: Polynomial
) -> Part:
    k = diagram.size[general[0]] if general else 0
    unknown, known = int(parameters(k)), int(equations(k))
    words = _words("conclusion", k, unknown, known, routes.rank(diagram).rank)
    return problems.yes_or_no(words, unknown > known)
