"""Decide whether an answer is right, and say what is wrong with it if it is not.

An answer is judged by what it means. Two expressions are equal if they agree, in exact arithmetic,
at points drawn from a digest of the answer, so that no answer can be fitted to the points. A
counterexample goes to the checker. Nothing here draws or solves a question again: a stored key
marks the same whatever becomes of the topics.
"""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from fractions import Fraction

from symident.checker import pairs
from symident.checker.exact import read_law
from symident.checker.findings import WrongError
from symident.errors import InputError
from symident.law.base import Law, Total
from symident.model import expressions
from symident.model.document import from_document
from symident.model.expressions import Expr, Prob
from symident.model.names import listing
from symident.model.queries import Knowledge
from symident.model.query_reader import read_query
from symident.model.spec import Spec
from symident.model.tables import Layout
from symident.teach import prose, typed, wording
from symident.teach.problems import Kind, Part
from symident.teach.stable_rng import StableRng
from symident.teach.typed import Number

PLACES = 3
"""A decimal is right if it is as close as rounding to this many places, or is cut off later."""

_POINTS = 2
_RANGE = 2**48


def fault(part: Part, text: str) -> str:
    """Return what is wrong with an answer, or "". Raise `InputError` if it cannot be read."""
    try:
        return prose.unmarked(_JUDGES[part.kind](part, text))
    except ZeroDivisionError:
        return "This divides by zero."


def equal_formulas(spec: Spec, first: str, second: str) -> bool:
    """Say whether two quantities are equal at every law of a model."""
    return _agree(spec, *(read_query(spec, text).cells[0][1] for text in (first, second)))


def refutes(spec: Spec, query: str, first: Mapping[str, str], second: Mapping[str, str]) -> bool:
    return not _pair_fault(spec, query, first, second)


def _choice(part: Part, text: str) -> str:
    answer = wording.choice(text, part.form)
    return "" if answer == part.answer else f'The answer is not "{answer}". {part.key["wrong"]}'


def _matches(number: Number, right: str) -> bool:
    gap = Fraction(right) - number.value
    if not number.places:
        return not gap
    cut_off = number.places >= PLACES and 0 <= gap * 10**number.places < 1
    return bool(cut_off or 2 * abs(gap) * 10**PLACES <= 1)


def _number(part: Part, text: str) -> str:
    answer = typed.number(text, part.form)
    if _matches(answer, part.answer):
        return ""
    for slip, cause in part.key["slips"]:
        if _matches(answer, slip):
            return cause
    if answer.places < PLACES and answer.is_near(Fraction(part.answer)):
        return (
            f"That is close, but too rough. Give a fraction, or at least {PLACES} decimal places."
        )
    size = "large" if answer.value > Fraction(part.answer) else "small"
    return f"That is too {size}. {part.key['wrong']}"


def _names(part: Part, text: str) -> str:
    answer = wording.names(text, part.form)
    chosen, sets = set(answer), [set(members) for members in part.key["sets"]]
    if chosen in sets:
        return ""
    if not part.key.get("minimal"):
        extra, lacking = [name for name in answer if name not in sets[0]], len(sets[0] - chosen)
        faults = []
        if extra:
            faults.append(f"{listing(extra)} should not be listed.")
        if lacking:
            faults.append(f"The list is {lacking} short.")
        return " ".join([*faults, part.key["wrong"]])
    for members in sets:
        if members < chosen:
            spare = listing(name for name in answer if name not in members)
            return f"That is enough, but it is not minimal: {spare} can be dropped."
    more = min(len(members - chosen) for members in sets)
    return (
        f"That is not enough: with {listing(answer) or 'nothing'} known, the quantity can still "
        f"change while the evidence stays the same. It takes at least {more} more."
    )


@dataclass
class _Point(Law[Fraction]):
    """A value for each symbol of a polynomial."""

    values: Mapping[str, int]

    def constant(self, number: Fraction) -> Fraction:
        return number

    def parameter(self, name: str) -> Fraction:
        return Fraction(self.values[name])

    def total(self, total: Total) -> Fraction:
        raise InputError(f"Use only numbers and {listing(self.values)}.")


def _polynomial(part: Part, text: str) -> str:
    answer = typed.polynomial(text, part.form)
    rng = StableRng(repr(answer))
    points = [
        _Point({name: 2 + rng.below(_RANGE) for name in part.form["names"]}) for _ in range(_POINTS)
    ]
    given = [point.value(answer) for point in points]
    for other, cause in [(part.answer, ""), *part.key["slips"]]:
        polynomial = typed.polynomial(other, part.form)
        if given == [point.value(polynomial) for point in points]:
            return cause
    return f"That is not the count for every {listing(part.form['names'])}. {part.key['wrong']}"


def _formula(part: Part, text: str) -> str:
    readings = typed.formula(text, part.form)
    spec = from_document(part.form["model"])
    for leaf in expressions.leaves(readings[0]):
        for event in (dict(leaf.joint), dict(leaf.given)) if isinstance(leaf, Prob) else ():
            for name, gate in spec.indicator_of.items():
                if name in event and event.get(gate) != (1,):
                    return (
                        f"This uses {name} in units where it may be missing. A probability that "
                        f"names {name} needs {gate}=1 on the same side of the bar, or after it."
                    )

    def equals(query: str) -> bool:
        quantity = read_query(spec, query).cells[0][1]
        return any(_agree(spec, reading, quantity) for reading in readings)

    if equals(part.key["query"]):
        return ""
    if equals(str(part.key["complete"])):
        return "That is the value among complete cases, which are a biased sample in this graph."
    return (
        f"That is a function of the observed law, but it does not equal {part.key['query']} at "
        "every law of the model. Check each step by d-separation, and that no term is left out."
    )


def _agree(spec: Spec, first: Expr, second: Expr) -> bool:
    layout, rng = Layout(spec), StableRng(repr(first), repr(second))
    for _ in range(_POINTS):
        values = {
            name: Fraction(1 + rng.below(_RANGE), (_RANGE + 1) * len(spec.nodes[owner].levels))
            for name, owner in zip(layout.names, layout.owners, strict=True)
        }
        law = read_law(layout, values, "random")
        if law.value(first) != law.value(second):
            return False
    return True


def _table(part: Part, text: str) -> str:
    answer = typed.entries(text, part.form)

    def differing(table: Mapping[str, str]) -> list[str]:
        return [name for name in answer if not _matches(answer[name], table[name])]

    right, complete = part.key["values"], part.key["complete"]
    wrong, absent = differing(right), [name for name in right if name not in answer]
    if wrong and isinstance(complete, dict) and not differing(complete):
        return "That is the law among complete cases, which are a biased sample here."
    faults = [f"There is no value for {listing(absent)}."] if absent else []
    if wrong:
        faults.append(f"{listing(wrong)} {'are' if len(wrong) > 1 else 'is'} wrong.")
        if all(answer[n].places < PLACES and answer[n].is_near(Fraction(right[n])) for n in wrong):
            faults.append(f"Give fractions, or at least {PLACES} decimal places.")
        elif not absent and round(100 * sum(n.value for n in answer.values())) != 100:
            faults.append("The cells do not sum to 1.")
    return " ".join(faults)


def _law(part: Part, text: str) -> str:
    answer = typed.entries(text, part.form)
    first = part.key["first"]
    # Where level 0 is given, the last entry of its row that is not given is what is left.
    left = {typed.level_zero(name): name for name in first if name not in answer}
    second = {name: first[name] for name in first if name not in map(left.get, answer)}
    second |= {name: str(number.value) for name, number in answer.items()}
    rounded = any(number.places > 1 for number in answer.values())
    advice = " If you rounded, write exact fractions." if rounded else ""
    return _pair_fault(from_document(part.form["model"]), part.key["query"], first, second, advice)


def _pair_fault(
    spec: Spec, query: str, first: Mapping[str, str], second: Mapping[str, str], advice: str = ""
) -> str:
    """Say why two laws are no counterexample. The advice is for laws that fit different data."""
    layout = Layout(spec)
    try:
        laws = read_law(layout, first, "first"), read_law(layout, second, "second")
    except (WrongError, InputError) as error:
        return _sentence(error)
    try:
        pairs.require_same_evidence(*laws, Knowledge())
    except WrongError as error:
        return _sentence(error) + advice
    if pairs.differences(*laws, read_query(spec, query)):
        return ""
    if laws[0].entries() == laws[1].entries():
        return "That is the first law again."
    return f"The two laws fit the same data, but they agree on {query}, so they show nothing."


def _sentence(error: Exception) -> str:
    return str(error)[0].upper() + str(error)[1:400]


_JUDGES: Mapping[Kind, Callable[[Part, str], str]] = {
    "choice": _choice,
    "number": _number,
    "names": _names,
    "polynomial": _polynomial,
    "formula": _formula,
    "table": _table,
    "law": _law,
}
