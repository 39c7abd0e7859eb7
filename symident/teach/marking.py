"""Decide whether an answer is right, and say what is wrong with it if it is not.

An answer is judged by what it means. Two expressions are equal if they agree, in exact arithmetic,
at points drawn from a digest of the answer, so that no answer can be fitted to the points. A
counterexample goes to the verifier. Nothing here draws or solves a question again: a stored key
marks the same whatever becomes of the topics.
"""

import re
from collections.abc import Callable, Mapping
from fractions import Fraction
from typing import Any

from symident.errors import InputError
from symident.model import expressions
from symident.model.document import from_document
from symident.model.expressions import Apply, Expr, Parameter, Prob
from symident.model.names import listing
from symident.model.query_reader import read_knowledge, read_query
from symident.model.spec import Spec
from symident.model.tables import Layout
from symident.teach import typed
from symident.teach.problems import Part
from symident.teach.stable_rng import StableRng
from symident.teach.typed import Number
from symident.verifier import pairs
from symident.verifier.laws import WrongError, read_law

PLACES = 3
"""A decimal is right if it is as close as rounding to this many places, or is cut off later."""

_POINTS = 2
_RANGE = 2**48


def fault(part: Part, text: str) -> str:
    """Return what is wrong with an answer, or "". Raise `InputError` if it cannot be read."""
    answer = typed.read(part.kind, part.form, text)
    try:
        return _plain(_JUDGES[part.kind](part, answer))
    except ZeroDivisionError:
        return "This divides by zero."


def equal_formulas(spec: Spec, first: str, second: str) -> bool:
    """Say whether two quantities are equal at every law of a model."""
    return _agree(spec, *(read_query(spec, text).cells[0][1] for text in (first, second)))


def refutes(spec: Spec, query: str, first: Mapping[str, str], second: Mapping[str, str]) -> bool:
    return not _pair_fault(spec, query, first, second)


def _choice(part: Part, answer: str) -> str:
    return "" if answer == part.answer else f'The answer is not "{answer}". {part.key["wrong"]}'


def _matches(number: Number, right: str) -> bool:
    gap = Fraction(right) - number.value
    if not number.places:
        return not gap
    cut_off = number.places >= PLACES and 0 <= gap * 10**number.places < 1
    return bool(cut_off or 2 * abs(gap) * 10**PLACES <= 1)


def _number(part: Part, answer: Number) -> str:
    if _matches(answer, part.answer):
        return ""
    for slip, cause in part.key["slips"]:
        if _matches(answer, slip):
            return str(cause)
    if answer.places < PLACES and answer.is_near(Fraction(part.answer)):
        return (
            f"That is close, but too rough. Give a fraction, or at least {PLACES} decimal places."
        )
    size = "large" if answer.value > Fraction(part.answer) else "small"
    return f"That is too {size}. {part.key['wrong']}"


def _names(part: Part, answer: list[str]) -> str:
    chosen, sets = set(answer), [set(members) for members in part.key["sets"]]
    if chosen in sets:
        return ""
    if not part.key.get("minimal"):
        extra, lacking = [name for name in answer if name not in sets[0]], len(sets[0] - chosen)
        faults = [f"{listing(extra)} should not be listed."] * bool(extra)
        faults += [f"The list is {lacking} short."] * bool(lacking)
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


def _polynomial(part: Part, answer: Expr) -> str:
    def at(expr: Expr, point: Mapping[str, int]) -> Expr:
        if isinstance(expr, Parameter):
            return Fraction(point[expr.name])
        return (
            Apply(expr.op, tuple(at(a, point) for a in expr.args))
            if isinstance(expr, Apply)
            else expr
        )

    def values(expr: Expr) -> list[Fraction]:
        rng = StableRng(repr(answer))
        points = [{n: 2 + rng.below(_RANGE) for n in part.form["names"]} for _ in range(_POINTS)]
        return [expressions.evaluate(at(expr, p), lambda _: 0, Fraction) for p in points]

    given = values(answer)
    for text, cause in [(part.answer, ""), *part.key["slips"]]:
        if given == values(typed.read("polynomial", part.form, text)):
            return str(cause)
    return f"That is not the count for every {listing(part.form['names'])}. {part.key['wrong']}"


def _formula(part: Part, readings: list[Expr]) -> str:
    spec = from_document(part.form["model"])
    for leaf in expressions.leaves(readings[0]):
        for event in (dict(leaf.joint), dict(leaf.given)) if isinstance(leaf, Prob) else ():
            for name, gate in spec.indicator_of.items():
                if name in event and event.get(gate) != (1,):
                    return (
                        f"This uses {name} in units where it may be missing. A probability that "
                        f"names {name} needs {gate}=1 on the same side of the bar, or after it."
                    )

    def equals(text: str) -> bool:
        return any(_agree(spec, one, read_query(spec, text).cells[0][1]) for one in readings)

    if equals(part.key["query"]):
        return ""
    if equals(part.key["complete"]):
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


def _table(part: Part, answer: Mapping[str, Number]) -> str:
    def differing(table: Mapping[str, str]) -> list[str]:
        return [name for name in answer if not _matches(answer[name], table[name])]

    right = part.key["values"]
    wrong, absent = differing(right), [name for name in right if name not in answer]
    if wrong and not differing(part.key["complete"]):
        return "That is the law among complete cases, which are a biased sample here."
    faults = [f"There is no value for {listing(absent)}."] * bool(absent)
    if wrong:
        faults.append(f"{listing(wrong)} {'are' if wrong[1:] else 'is'} wrong.")
        if all(answer[n].places < PLACES and answer[n].is_near(Fraction(right[n])) for n in wrong):
            faults.append(f"Give fractions, or at least {PLACES} decimal places.")
        elif not absent and round(100 * sum(n.value for n in answer.values())) != 100:
            faults.append("The cells do not sum to 1.")
    return " ".join(faults)


def _law(part: Part, answer: Mapping[str, Number]) -> str:
    first = part.key["first"]
    # Where level 0 is given, the last entry of its row that is not given is what is left.
    left = {typed.level_zero(name): name for name in first if name not in answer}
    second = {name: first[name] for name in first if name not in map(left.get, answer)}
    second |= {name: str(number.value) for name, number in answer.items()}
    found = _pair_fault(from_document(part.form["model"]), part.key["query"], first, second)
    rounded = "first differ" in found and any(number.places > 1 for number in answer.values())
    return found + " If you rounded, write exact fractions." * rounded


def _pair_fault(spec: Spec, query: str, first: Mapping[str, str], second: Mapping[str, str]) -> str:
    layout = Layout(spec)
    try:
        laws = read_law(layout, first, "first"), read_law(layout, second, "second")
        pairs.require_same_evidence(*laws, read_knowledge(spec))
    except (WrongError, InputError) as error:
        return str(error)[0].upper() + str(error)[1:400]
    if pairs.differences(*laws, read_query(spec, query)):
        return ""
    if laws[0].entries() == laws[1].entries():
        return "That is the first law again."
    return f"The two laws fit the same data, but they agree on {query}, so they show nothing."


def _plain(text: str) -> str:
    """Write a sentence with mathematics in it for a terminal or a spreadsheet."""
    text = re.sub(r"\\tfrac\{(\d+)\}\{(\d+)\}", r"\1/\2", text)
    signs = {r"\to": "->", r"\leftarrow": "<-", r"\mid": "|", r"\lbrace ": "{", r" \rbrace": "}"}
    for command, sign in signs.items():
        text = text.replace(command, sign)
    return re.sub(r"[$\\]", "", text)


_JUDGES: Mapping[str, Callable[[Part, Any], str]] = {
    "choice": _choice,
    "number": _number,
    "names": _names,
    "polynomial": _polynomial,
    "formula": _formula,
    "table": _table,
    "law": _law,
}
