"""Find known statements that contradict each other, and inequalities that can only be equations.

Each probability, mean, parameter and nonlinear term is taken as an unknown of its own, which leaves
a linear system. Fourier-Motzkin elimination decides it exactly. What it finds is true of the model,
but it does not see what the graph implies, so an engine must still find a law.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from fractions import Fraction
from typing import Literal

from symident.errors import InputError
from symident.model import expressions as ex
from symident.model.expressions import Apply, Expr, Parameter, Prob
from symident.model.free_parameters import parameter_range
from symident.model.queries import Query
from symident.model.query_text import Syntax
from symident.model.restrictions import Inequality
from symident.model.spec import Spec

_MOST_ROWS = 200
"""Past this, nothing is found."""
_ONE = Fraction(1)

Sign = Literal["=", ">=", ">"]
Equation = tuple[str, Expr]


@dataclass(frozen=True)
class _Row:
    """A sum of multiples of terms, compared with 0. The term 1 carries the constant."""

    terms: dict[Expr, Fraction]
    sign: Sign
    sources: frozenset[str] = frozenset()
    """The statements that it follows from."""

    def without(self, term: Expr, pivot: "_Row") -> "_Row":
        """Add the multiple of another row that removes a term."""
        scale = -self.terms[term] / pivot.terms[term]
        terms = dict(self.terms)
        for key, x in pivot.terms.items():
            terms[key] = terms.get(key, 0) + scale * x
        sign = pivot.sign if pivot.sign == ">" else self.sign
        return _Row({key: x for key, x in terms.items() if x}, sign, self.sources | pivot.sources)


def reconciled(
    spec: Spec, known: Sequence[Query]
) -> tuple[list[Equation], list[Inequality], dict[str, str]]:
    """Return the statements' equations and inequalities, and the statement that each is part of.

    An inequality that follows from the equations is left out. One that cannot be strict is an
    equation.
    """
    equations = [(each.text, cell) for each in known if each.is_equation for cell in each.cells]
    bounds = [(each.text, bound) for each in known for bound in each.inequalities]
    origins = {label: text for text, (label, _) in equations if label != text}
    origins |= {bound.text: text for text, bound in bounds if bound.text != text}
    listed = [cell for _, cell in equations]
    equal = [row for text, (_, gap) in equations for row in _rows(spec, gap, "=", text)]
    signed = [(bound.excess, bound.is_strict, text) for text, bound in bounds]
    rows = [r for x, strict, text in signed for r in _rows(spec, x, ">" if strict else ">=", text)]
    # Bounds and estimates allow equations that put a probability at 0.
    is_positive = bool(bounds) and not spec.distributions and not spec.with_zeros
    terms = dict.fromkeys(term for row in equal + rows for term in row.terms)
    ranges = [row for term in terms for row in _range(spec, term, is_positive)]
    rows += equal + ranges
    if clash := _contradiction(rows):
        raise _refusal(spec, [each.text for each in known if each.text in clash.sources])
    inequalities = []
    for text, bound in bounds:
        shortfall = ex.subtract(Fraction(0), bound.excess)
        broken = _rows(spec, shortfall, ">=" if bound.is_strict else ">")
        if _contradiction([*equal, *ranges, *broken]):
            continue
        if bound.is_strict or not _contradiction(rows + _rows(spec, bound.excess, ">")):
            inequalities.append(bound)
        else:
            equal += _rows(spec, bound.excess, "=")
            listed.append((_as_equation(spec, bound.text), bound.excess))
            origins[listed[-1][0]] = text
    return listed, inequalities, origins


def _refusal(spec: Spec, texts: Sequence[str]) -> InputError:
    suspects = "the ranges under [parameters]" if spec.intervals else "the graph"
    return InputError(
        f"No law with every probability strictly between 0 and 1 satisfies {'; '.join(texts)}. "
        f"Check the known values, and {suspects}.",
        texts[-1],
        length=len(texts[-1]),
    )


def _as_equation(spec: Spec, text: str) -> str:
    syntax = Syntax.of(text, spec.parameters)
    sign = syntax.tree.children[1]
    return f"{syntax.text[: sign.start_pos]}={syntax.text[sign.end_pos :]}"


def _rows(spec: Spec, expr: Expr, sign: Sign, *sources: str) -> list[_Row]:
    """Say how an expression compares with 0, and for a logarithm how its argument does with 1."""
    forms = [expr]
    match list(ex.collected(expr).items()):
        case [(Apply("log", (ratio,)), scale)]:
            forms.append(ex.combine("*", scale, ex.subtract(ratio, _ONE)))
    return [_row(spec, form, sign, *sources) for form in forms]


def _row(spec: Spec, expr: Expr, sign: Sign, *sources: str) -> _Row:
    terms: dict[Expr, Fraction] = {}
    for scale, term in ex.summands(expr):
        for x, part in _parts(spec, term):
            terms[part] = terms.get(part, 0) + scale * x
    return _Row({term: x for term, x in terms.items() if x}, sign, frozenset(sources))


def _parts(spec: Spec, term: Expr) -> list[tuple[Fraction, Expr]]:
    """Write a term in a standard way: P(Y=0) is 1 - P(Y=1) for a binary Y."""
    match term:
        case Fraction():
            return [(term, _ONE)]
        case Prob(((name, (0,)),), given, None) if spec.level_count(name) == 2:
            return [(_ONE, _ONE), (-_ONE, Prob(((name, (1,)),), given))]
    return [(_ONE, term)]


def _range(spec: Spec, term: Expr, is_open: bool) -> Iterator[_Row]:
    low: Fraction | None = None
    high: Fraction | None = None
    if ex.is_probability(term):
        low, high = Fraction(0), _ONE
        event = term.event if isinstance(term, Prob) and not term.integral else ()
        is_open &= any(len(levels) < spec.level_count(name) for name, levels in event)
    elif isinstance(term, Apply) and term.op == "either":
        low = Fraction(0)
    elif isinstance(term, Parameter):
        low, high = parameter_range(spec, term.name)
        is_open = True
    if low is not None:
        yield _Row({term: _ONE, _ONE: -low}, ">" if is_open else ">=")
    if high is not None:
        yield _Row({term: -_ONE, _ONE: high}, ">" if is_open else ">=")


def _contradiction(rows: Sequence[_Row]) -> _Row | None:
    """Return a false claim about a number that follows from the rows, if one is found."""
    left = list(rows)
    while True:
        for row in (row for row in left if row.terms.keys() <= {_ONE}):
            x = row.terms.get(_ONE, 0)
            if not {"=": x == 0, ">=": x >= 0, ">": x > 0}[row.sign]:
                return row
        left = [row for row in left if row.terms.keys() - {_ONE}]
        if not left or len(left) > _MOST_ROWS:
            return None
        pivot = next((row for row in left if row.sign == "="), left[0])
        term = next(term for term in pivot.terms if term != _ONE)
        holding = [row for row in left if term in row.terms]
        left = [row for row in left if term not in row.terms]
        if pivot.sign == "=":
            left += [row.without(term, pivot) for row in holding if row is not pivot]
        else:
            below = [row for row in holding if row.terms[term] < 0]
            left += [a.without(term, b) for a in holding if a.terms[term] > 0 for b in below]
