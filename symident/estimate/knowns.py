"""What is known, with the values that an estimate needs; and a grid of such values."""

import math
import re
from collections.abc import Iterable, Mapping, Sequence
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
Axes = Mapping[str, Mapping[float, str]]
"""For each name of a grid, its values, each with the text that gives it exactly."""

_RANGE = re.compile(
    r"(?P<first>.*?[^.\s])\s*\.\.\s*(?P<last>[^.].*?|\.\d.*?)(\s+by\s+(?P<step>.+))?"
)
_WHOLE_STEPS, _STEPS = range(4, 21), 10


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


def read_grid(spec: Spec, grid: Grid) -> Axes:
    """Return each name's values, in the order given."""
    listed, names = _listed(grid), [*spec.parameters, *spec.intervals]
    for name in listed:
        if "(" not in name and "[" not in name and name.strip("`") not in names:
            raise InputError(
                f"The grid names {name}, which is no parameter.{did_you_mean(name, names)}"
            )
    texts = {n: [x for text in items for x in _range(n, text)] for n, items in listed.items()}
    if math.prod(map(len, texts.values())) > MAX_POINTS:
        raise _too_many()
    return {n: {float(read_constant(n, x)): x for x in items} for n, items in texts.items()}


def with_values(spec: Spec, values: Mapping[str, str | None]) -> Spec:
    """Return the model in which these are known, in place of any values that it gave them.

    None makes a quantity known at whatever value it has.
    """
    replaced = set(map(_bare, values))
    kept = [t for t in spec.known if replaced.isdisjoint((_bare(t), _bare(t.rpartition("=")[0])))]
    added = (name if value is None else equation(name, value) for name, value in values.items())
    return settled(replace(spec, known=(*kept, *added)))


def given_values(spec: Spec, names: Iterable[str]) -> list[str]:
    """Return those of some names to which a known equation gives a value."""
    sides = {_bare(text.rpartition("=")[0]) for text in spec.known}
    return [name for name in names if _bare(name) in sides]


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


def _listed(grid: Grid) -> dict[str, list[str]]:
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
                'Write a grid as a name and its values, as in --grid "g=-2,0,2" or "g=0..8". '
                "For two names, give it twice."
            )
        if axes.setdefault(name.strip(), listed) is not listed:
            raise InputError(f"The grid names {name.strip()} twice.")
    return axes


def _range(name: str, text: str) -> list[str]:
    """Return the values of "0..8" or "-1..1 by 0.5", both ends included. Other text is one."""
    if ".." not in text:
        return [text]
    match = None if "..." in text or text.count("..") > 1 else _RANGE.fullmatch(text)
    if not match:
        raise InputError(f'Write a range as in "{name}=0..8" or "{name}=-1..1 by 0.5"; not {text}.')
    first, last = (_fraction(name, match[end]) for end in ("first", "last"))
    length = abs(last - first)
    step = Fraction(1) if length in _WHOLE_STEPS and first % 1 == 0 else length / _STEPS
    if match["step"]:
        step = abs(_fraction(name, match["step"]))
    if not (step and length):
        raise InputError(f"The range {text} needs two different ends, and a step that is not 0.")
    if length / step > MAX_POINTS:
        raise _too_many()
    move = step if first < last else -step
    return [*(str(first + k * move) for k in range(math.ceil(length / step))), str(last)]


def _fraction(name: str, text: str) -> Fraction:
    exact = read_constant(name, text)
    return Fraction(str(exact) if exact.is_Rational else repr(float(exact)))


def _too_many() -> LimitError:
    return LimitError(f"A grid may have at most {MAX_POINTS:,} points.")


def equation(name: str, value: object) -> str:
    """Write a known value. The fit needs a number, so one such as log(2) is rounded."""
    exact = read_constant(name, value)
    return f"{name} = {exact if exact.is_Rational else repr(float(exact))}"


def _example(spec: Spec, query: Query) -> str:
    listed = expectations.cells(spec, query) if query.law and not spec.latents else query.cells
    return listed[-1][0] if listed else query.text


def _bare(text: str) -> str:
    return "".join(text.replace("`", "").split())
