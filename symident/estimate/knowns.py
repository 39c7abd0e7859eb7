"""What is known, with the values that an estimate needs; and a grid of such values."""

import itertools
import math
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from fractions import Fraction

from symident.errors import InputError, LimitError, did_you_mean
from symident.law.quadrature import expectations
from symident.model.declarations import read_constant
from symident.model.expressions import Apply, Prob, summands
from symident.model.queries import Knowledge, Query
from symident.model.query_reader import read_knowledge, settled, statements
from symident.model.spec import Spec

MAX_POINTS = 1_000

_LARGEST_LOG, _HIGHEST_POWER = 100, 8

Grid = str | Sequence[str] | Mapping[str, Iterable[object]]


def valued(spec: Spec, needed: bool) -> tuple[Spec, list[str]]:
    """Return the model with a value for each known quantity, and notes on those supplied.

    An entry with no value gives way to equations on the same names, or else takes its `[values]`.
    """
    if not spec.known:
        return spec, []
    knowledge = read_knowledge(spec)
    equations, notes = list(knowledge.stated), []
    stated = [known for known in statements(spec).values() if known.is_equation]
    solved = {name for known in stated for name in known.names}
    values = {_bare(str(key)): value for key, value in spec.values.items()}
    for quantity in knowledge.quantities:
        text = quantity.text
        if text in spec.outside_families:  # The equation that defines it gives it no value.
            if text in map(parameter_set_by, stated):
                continue
        elif quantity.names <= solved and (text in spec.parameters or solved - {*spec.parameters}):
            continue
        if _bare(text) in values:
            equations.append(equation(text, values[_bare(text)]))
            notes.append(f"{text} is known, and its value was taken from [values].")
        elif needed:
            raise InputError(
                f"{text} is known, but an estimate needs its value. Give it as an equation, as in "
                f'--known "{_example(spec, quantity)} = 0.5".'
            )
    return settled(replace(spec, known=tuple(equations))), notes


def parameter_set_by(statement: Query) -> str | None:
    """Return the one name in a known equation such as a = 2, as it is typed."""
    words = set(statement.syntax.words) if statement.syntax and statement.is_equation else set()
    return words.pop() if len(words) == 1 else None


def points(spec: Spec, grid: Grid) -> Iterator[tuple[dict[str, float], Spec]]:
    """Yield each combination of a grid's values, with the model in which those are known."""
    axes, names = _axes(grid), [*spec.parameters, *spec.intervals]
    if math.prod(map(len, axes.values())) > MAX_POINTS:
        raise LimitError(f"A grid may have at most {MAX_POINTS:,} points.")
    for name, values in axes.items():
        if "(" not in name and "[" not in name and name.strip("`") not in names:
            raise InputError(
                f"The grid names {name}, which is no parameter.{did_you_mean(name, names)}"
            )
        for value in values:
            read_constant(name, value)
    replaced = set(map(_bare, axes))
    kept = [t for t in spec.known if replaced.isdisjoint((_bare(t), _bare(t.rpartition("=")[0])))]
    for chosen in itertools.product(*axes.values()):
        point = dict(zip(axes, chosen, strict=True))
        yield (
            {name: float(read_constant(name, value)) for name, value in point.items()},
            settled(replace(spec, known=(*kept, *(equation(*pair) for pair in point.items())))),
        )


def with_rational_constants(spec: Spec) -> Spec:
    """Return a model with the same verdicts, in which a known logarithm is that of a fraction.

    The checker of tables needs fractions, and `logOR(X, Y) = 1` makes an odds ratio e. No
    polynomial with whole coefficients vanishes at such a power of e, so it acts as a typical value
    does, and a fraction of many digits stands in for it. Several are powers of one fraction, which
    keeps the simple relations among them.
    """
    constants = {}
    for text, difference in read_knowledge(spec).equations:
        match difference:
            case Apply("+", (Apply("log", _), Fraction() as c)) if 0 < abs(c) < _LARGEST_LOG:
                constants[text] = -c
    if not constants:
        return spec
    tops, bottoms = zip(*(c.as_integer_ratio() for c in constants.values()), strict=True)
    common = Fraction(math.gcd(*tops), math.lcm(*bottoms))
    known = []
    for text in spec.known:
        if text in constants:
            c = constants[text]
            unit = common if abs(c) <= _HIGHEST_POWER * common else abs(c)
            ratio = (1 + Fraction(f"{math.expm1(unit):.7g}")) ** int(c / unit)
            text = f"{text} - ({c}) + log({ratio})"
        known.append(text)
    return replace(spec, known=tuple(known))


def certainties(knowledge: Knowledge) -> list[str]:
    """Return the known equations that put a probability at 0 or 1."""
    texts = []
    for text, difference in knowledge.equations:
        terms = summands(difference)
        constant = sum(scale * term for scale, term in terms if isinstance(term, Fraction))
        match [(scale, term) for scale, term in terms if not isinstance(term, Fraction)]:
            case [(scale, Prob())] if constant in (0, -scale):
                texts.append(text)
    return texts


def _axes(grid: Grid) -> dict[str, list[str]]:
    pairs: list[tuple[str, object]]
    if isinstance(grid, Mapping):
        pairs = [(str(name), values) for name, values in grid.items()]
    else:
        pairs = [
            str(text).rpartition("=")[::2]
            for text in (grid if isinstance(grid, list | tuple) else [grid])
        ]
    axes: dict[str, list[str]] = {}
    for name, values in pairs:
        listed = values.split(",") if isinstance(values, str) else values
        listed = [str(x).strip() for x in (listed if isinstance(listed, Iterable) else [listed])]
        if not (name.strip() and listed and all(listed)) or (
            "=" in name and name.strip()[-1] not in ")]`"
        ):
            raise InputError(
                'Write a grid as a name and its values, as in --grid "g=-2,0,2". '
                "For two names, give it twice."
            )
        if axes.setdefault(name.strip(), listed) is not listed:
            raise InputError(f"The grid names {name.strip()} twice.")
    return axes


def equation(name: str, value: object) -> str:
    """Write a known value. The fit needs a number, so one such as log(2) is rounded."""
    exact = read_constant(name, value)
    return f"{name} = {exact if exact.is_Rational else repr(float(exact))}"


def _example(spec: Spec, query: Query) -> str:
    listed = expectations.cells(spec, query) if query.law and not spec.latents else query.cells
    return listed[-1][0] if listed else query.text


def _bare(text: str) -> str:
    return "".join(text.replace("`", "").split())
