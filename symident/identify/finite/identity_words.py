"""Word a solved identity as a step of a formula: written out if it is short, else described."""

from fractions import Fraction

import numpy as np

from symident.certificates.steps import Algebraic
from symident.conditions import Condition, Kind
from symident.identify.finite.identities import Attempt, Equations, Identities, Outcome
from symident.model.names import listing, probability, quoted
from symident.numerics.arrays import Bools

_MOST_COLUMNS = 400
_MOST_TERMS = 16


def describe(engine: Identities, attempt: Attempt, outcome: Outcome, held: Bools) -> Algebraic:
    layout, query = engine.layout, engine.query
    if attempt.form == "query":
        labels = [label for label, _ in query.cells] or [query.text]
        names = [labels[attempt.unknowns[0]] if query.determines_parts else f"part of {query.text}"]
        solved = names
    else:
        names = [layout.names[i] for i in attempt.unknowns]
        solved = [layout.names[i] for i in outcome.solved]
    verb = "solves" if len(solved) == 1 else "solve"
    count = len(outcome.equations)
    plain = _plain(engine, attempt, outcome)
    if plain:
        equations = _written_out(engine, attempt, plain, names)
        lines = (f"{listing(solved)} {verb} the linear equations", *(f"  {e}" for e in equations))
    else:
        shown = (quoted(v) if layout.view(v) == v else f"{quoted(v)}*" for v in attempt.window)
        inputs = [f"the observed table {probability(shown)}"]
        if layout.spec.known:
            inputs.append("the known values")
        if held.any():
            inputs.append("the entries above")
        system = "1 linear equation" if count == 1 else f"{count} linear equations"
        if attempt.form == "1/u":
            system += " in the reciprocals"
        lines = (f"{listing(solved)} {verb} {system} with coefficients from {listing(inputs)}",)
    solvable = f"the linear equations for {listing(solved, 3)} have rank {count}"
    reason = engine.reason(attempt, outcome, held, plain)
    return Algebraic(lines, (Condition(solvable, Kind.RANK),), reason)


def _plain(engine: Identities, attempt: Attempt, outcome: Outcome) -> Equations:
    """With no entry held, the coefficients are plain numbers and the equations can be printed."""
    query = engine.query
    cells = tuple(expr for _, expr in query.cells)
    as_typed = attempt.form != "query" or (bool(cells) and query.parts == cells)
    known = [cell for quantity in engine.evidence.knowledge.quantities for cell in quantity.cells]
    if len(outcome.columns) > _MOST_COLUMNS or not as_typed:
        return []
    if engine.evidence.knowledge.parts != tuple(expr for _, expr in known):
        return []
    plain = engine.run(attempt, np.zeros(engine.layout.size, dtype=bool))
    equations = plain.rational_equations() if plain.solved == outcome.solved else None
    if not equations or len(equations) != len(outcome.equations):
        return []
    return equations if max(map(len, equations)) <= _MOST_TERMS else []


def _written_out(
    engine: Identities, attempt: Attempt, equations: Equations, names: list[str]
) -> list[str]:
    known = [cell for quantity in engine.evidence.knowledge.quantities for cell in quantity.cells]
    views = tuple(map(engine.layout.view, attempt.window))
    data = ["", *(_bracketed(label) for label, _ in known)]
    data += [engine.layout.cell_probability(views, cell) for cell in engine.cells(attempt.window)]
    lines = []
    for equation in equations:
        left, right = [], []
        for (datum, unknown), coefficient in equation.items():
            if unknown < 0:
                right.append((-coefficient, data[datum]))
            elif attempt.form == "1/u":
                left.append((coefficient, f"{data[datum]} / {names[unknown]}".strip()))
            else:
                left.append((coefficient, f"{data[datum]} {_bracketed(names[unknown])}".strip()))
        lines.append(f"{_sum(left)} = {_sum(right)}")
    return lines


def _bracketed(text: str) -> str:
    return f"({text})" if any(sign in text for sign in "+-*/^") else text


def _sum(terms: list[tuple[Fraction, str]]) -> str:
    words = [
        f"{'-' if c < 0 else '+'} {abs(c) if abs(c) != 1 or name[:1] in '/' else ''} {name}"
        for c, name in sorted(terms, key=lambda term: term[0] < 0)
    ]
    text = " ".join(" ".join(words).split()).removeprefix("+ ")
    return f"-{text[2:]}" if text.startswith("- ") else text or "0"
