"""Count parameters and equations, with numbers or with K levels, and say what the count shows."""

import itertools
import math
from collections.abc import Sequence
from dataclasses import dataclass, replace

from flint import fmpz_mpoly as Polynomial
from flint import fmpz_mpoly_ctx

from symident.model.tables import Layout
from symident.teach import algebra, problems
from symident.teach.diagrams import LETTERS, Diagram
from symident.teach.problems import (
    Inset,
    Key,
    Part,
    Passage,
    Posed,
    confirm,
    table,
)
from symident.teach.prose import maths
from symident.teach.stable_rng import StableRng

TITLE = "Count parameters and equations"
RULES = (
    "The parameters are the free entries of the tables: one table for each node given its parents, "
    "indicators included. The equations are the cells of the observed table that can occur, with "
    "missing as a value, less one because they sum to 1."
)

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
        layout = Layout(diagram.with_levels(dict.fromkeys(general, k)).spec)
        counted = layout.size, len(list(layout.cells(layout.observed)))
        confirm(counted == (parameters(k), cells(k)), "a count")
    statement: list[Passage] = [diagram.described(dict.fromkeys(general, "K")), Inset(diagram)]
    dropout = ""
    if diagram.monotone:
        early, late = diagram.missing
        statement.append(
            f"Dropout is monotone: when ${early}$ is missing, so is ${late}$. Entries that this "
            "fixes at 0 are not parameters."
        )
        dropout = f" Only the rows with $R_{early}=1$ are free in the table of $R_{late}$."
    rule = (
        "A table has a row for each combination of its node's parents, and each row has one free "
        f"entry fewer than the node has levels.{dropout}"
    )
    patterned = "Each pattern of missingness has a cell for each combination of what it shows."
    return statement, [
        _counted(
            "How many parameters does the model have?",
            parameters,
            [rule, _table(["node", "rows, times free entries in a row"], entries)],
            rule,
            _total(entries[: len(diagram.variables)]),
            "That leaves out the indicators' tables.",
        ),
        _counted(
            "How many equations does the observed table give?",
            equations,
            [
                patterned,
                _table(["seen", "cells"], patterns),
                f"The cells sum to 1, which leaves ${_written(equations)}$ equations.",
            ],
            patterned,
            cells,
            "That is the number of cells. They sum to 1, so one is redundant.",
        ),
        _conclusion(diagram, general, parameters, equations),
    ]


def _with_dropout(diagram: Diagram) -> Diagram:
    early, late = (f"R_{name}" for name in diagram.missing)
    edges = tuple(edge for edge in diagram.edges if edge[0] not in diagram.indicators)
    levels = tuple((node, 2) for node in (*diagram.variables, early, late))
    return replace(diagram, levels=levels, edges=(*edges, (early, late)), monotone=True)


Row = tuple[str, list[Polynomial]]
"""A label, and the factors of its count."""


def _rows(diagram: Diagram, general: Sequence[str]) -> tuple[list[Row], list[Row]]:
    """Return the free entries of each table, and the cells of each pattern."""
    size = {n: _RING.gen(0) if n in general else _RING.constant(k) for n, k in diagram.levels}
    entries: list[Row] = []
    for node, parents in diagram.parents.items():
        ranging = [p for p in parents if not (diagram.monotone and p in diagram.indicators)]
        entries.append((f"${node}$", [*([size[p] for p in ranging] or [_ONE]), size[node] - 1]))
    patterns: list[Row] = []
    for pattern in itertools.product((1, 0), repeat=len(diagram.missing)):
        if not diagram.monotone or pattern != (0, 1):
            hidden = [v for v, seen in zip(diagram.missing, pattern, strict=True) if not seen]
            shown = [name for name in diagram.variables if name not in hidden]
            patterns.append((maths(shown), [size[name] for name in shown] or [_ONE]))
    return entries, patterns


def _total(rows: Sequence[Row]) -> Polynomial:
    return sum((math.prod(factors) for _, factors in rows), _RING.constant(0))


def _written(polynomial: Polynomial) -> str:
    return str(polynomial).replace("*", "")


def _table(heading: list[str], rows: Sequence[Row]) -> Passage:
    def product(factors: list[Polynomial]) -> str:
        return r" \times ".join(f"({_written(f)})" if len(f) > 1 else _written(f) for f in factors)

    lines = ([row[0], f"${product(row[1])}$", f"${_written(_total([row]))}$"] for row in rows)
    return table([*heading, "count"], *lines, ["in all", "", f"${_written(_total(rows))}$"])


def _counted(
    prompt: str,
    count: Polynomial,
    working: list[Passage],
    wrong: str,
    slip: Polynomial,
    cause: str,
) -> Part:
    """`slip` is the likely wrong count, and `cause` says why it is wrong."""
    if count.is_constant():
        return problems.number(prompt, int(count(0)), working, wrong, [(int(slip(0)), cause)])
    key: Key = {"wrong": wrong, "slips": [(str(slip), cause)]}
    prompt = f"{prompt} Give an expression in $K$."
    return Part("polynomial", prompt, {"names": ["K"]}, str(count), working, key)


def _conclusion(
    diagram: Diagram, general: Sequence[str], parameters: Polynomial, equations: Polynomial
) -> Part:
    k = diagram.size[general[0]] if general else 0
    unknown, known = int(parameters(k)), int(equations(k))
    rank = algebra.rank(diagram).rank
    reason = f"There are {unknown} parameters and {known} equations"
    if unknown > known:
        reason += ", so at almost every law some direction changes the law and not the data."
        remark = f"The equations have rank {rank}."
    else:
        reason += ", so the count rules nothing out."
        remark = "Nor does it prove identification: equations can be redundant. " + (
            f"Here they are: their rank is only {rank}, so the full law is not identified."
            if rank < unknown
            else "Here they have full rank, so solutions are isolated at almost every law."
        )
    opening = f"Take $K = {k}$. " if general else ""
    return problems.yes_or_no(
        f"{opening}Do these two counts, by themselves, show that the full law (of the variables "
        "and the indicators) is not identified?",
        unknown > known,
        [f"{reason} {remark}"],
        reason,
    )
