"""Decide whether an answer is right, and say what is wrong with it if it is not.

An answer is judged by what it means. Two expressions are equal if they agree, in exact arithmetic,
at points drawn from a digest of the answer, so that no answer can be fitted to the points. A
counterexample goes to the checker. Nothing here draws or solves a question again: a stored key
marks the same whatever becomes of the topics.
"""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from fractions import Fraction
from typing import Any, Generic, TypeVar

from symident.checker.findings import WrongError
from symident.checker.tables import pairs
from symident.checker.tables.exact import read_law
from symident.errors import InputError
from symident.model import expressions
from symident.model.document import from_document
from symident.model.expressions import Expr, Parameter, Prob
from symident.model.names import listing
from symident.model.question import Question
from symident.model.tables import Layout
from symident.teach import prose, typed
from symident.teach.problems import Form, Kind, Part
from symident.teach.stable_rng import StableRng
from symident.teach.typed import Number

T = TypeVar("T")

PLACES = 3
"""A decimal is right if it is as close as rounding to this many places, or is cut off later."""

_POINTS = 2
_RANGE = 2**48


@dataclass(frozen=True)
class AnswerKind(Generic[T]):
    """How the answers to one kind of part are read and judged. `KINDS` has them all."""

    read: Callable[[str, Form], T]
    """Raises `InputError`, in words for the student, if the text cannot be read."""
    judge: Callable[[Part, T], str]
    needs: set[str]
    """What such a part has in its form and its key."""


def fault(part: Part, text: str) -> str:
    """Return what is wrong with an answer, or "". Raise `InputError` if it cannot be read."""
    kind = KINDS[part.kind]
    try:
        return prose.unmarked(kind.judge(part, kind.read(text, part.form)))
    except ZeroDivisionError:
        return "This divides by zero."


def is_formula_for(question: Question, formula: str) -> bool:
    """Say whether a formula equals the query at every law of the model."""
    return _agree(question, question.asking(formula).query.cells[0][1])


def refutes(question: Question, first: Mapping[str, str], second: Mapping[str, str]) -> bool:
    return not _pair_fault(question, first, second)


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
            return cause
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


def _polynomial(part: Part, answer: Expr) -> str:
    rng, symbols = StableRng(repr(answer)), list(map(Parameter, part.form["names"]))
    points = [{s: Fraction(2 + rng.below(_RANGE)) for s in symbols} for _ in range(_POINTS)]
    given = [_value(answer, point) for point in points]
    for other, cause in [(part.answer, ""), *part.key["slips"]]:
        polynomial = typed.polynomial(other, part.form)
        if given == [_value(polynomial, point) for point in points]:
            return cause
    return f"That is not the count for every {listing(part.form['names'])}. {part.key['wrong']}"


def _value(polynomial: Expr, point: Mapping[Any, Expr]) -> Expr:
    return expressions.interpret(polynomial, lambda x: point.get(x, x), expressions.arithmetic)


def _formula(part: Part, readings: list[Expr]) -> str:
    question = _question(part)
    for leaf in expressions.leaves(readings[0]):
        for event in (dict(leaf.joint), dict(leaf.given)) if isinstance(leaf, Prob) else ():
            for name, gate in question.spec.indicator_of.items():
                if name in event and event.get(gate) != (1,):
                    return (
                        f"This uses {name} in units where it may be missing. A probability that "
                        f"names {name} needs {gate}=1 on the same side of the bar, or after it."
                    )

    if any(_agree(question, reading) for reading in readings):
        return ""
    complete = question.asking(str(part.key["complete"]))
    if any(_agree(complete, reading) for reading in readings):
        return "That is the value among complete cases, which are a biased sample in this graph."
    return (
        f"That is a function of the observed law, but it does not equal {part.key['query']} at "
        "every law of the model. Check each step by d-separation, and that no term is left out."
    )


def _question(part: Part) -> Question:
    return Question.read(from_document(part.form["model"]), part.key["query"])


def _agree(question: Question, formula: Expr) -> bool:
    spec, ((_, quantity),) = question.spec, question.query.cells
    layout, rng = Layout(spec), StableRng(repr(formula), repr(quantity))
    for _ in range(_POINTS):
        values = {
            name: Fraction(1 + rng.below(_RANGE), (_RANGE + 1) * len(spec.nodes[owner].levels))
            for name, owner in zip(layout.names, layout.owners, strict=True)
        }
        law = read_law(layout, values, "random")
        if law.value(formula) != law.value(quantity):
            return False
    return True


def _table(part: Part, answer: dict[str, Number]) -> str:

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


def _law(part: Part, answer: dict[str, Number]) -> str:
    first = part.key["first"]
    # Where level 0 is given, the last entry of its row that is not given is what is left.
    left = {typed.level_zero(name): name for name in first if name not in answer}
    second = {name: first[name] for name in first if name not in map(left.get, answer)}
    second |= {name: str(number.value) for name, number in answer.items()}
    rounded = any(number.places > 1 for number in answer.values())
    advice = " If you rounded, write exact fractions." if rounded else ""
    return _pair_fault(_question(part), first, second, advice)


def _pair_fault(
    question: Question, first: Mapping[str, str], second: Mapping[str, str], advice: str = ""
) -> str:
    """Say why two laws are no counterexample. The advice is for laws that fit different data."""
    layout, query = Layout(question.spec), question.query
    try:
        laws = read_law(layout, first, "first"), read_law(layout, second, "second")
    except (WrongError, InputError) as error:
        return _sentence(error)
    try:
        pairs.require_same_evidence(*laws, question.knowledge)
    except WrongError as error:
        return _sentence(error) + advice
    if pairs.differences(*laws, query):
        return ""
    if laws[0].entries() == laws[1].entries():
        return "That is the first law again."
    return f"The two laws fit the same data, but they agree on {query.text}, so they show nothing."


def _sentence(error: Exception) -> str:
    return str(error)[0].upper() + str(error)[1:400]


KINDS: Mapping[Kind, AnswerKind[Any]] = {
    "choice": AnswerKind(typed.choice, _choice, {"options", "wrong"}),
    "number": AnswerKind(typed.number, _number, {"slips", "wrong"}),
    "names": AnswerKind(typed.names, _names, {"names", "sets"}),
    "polynomial": AnswerKind(typed.polynomial, _polynomial, {"names", "slips", "wrong"}),
    "formula": AnswerKind(typed.formula, _formula, {"model", "query", "complete"}),
    "table": AnswerKind(typed.entries, _table, {"entries", "values", "complete"}),
    "law": AnswerKind(typed.entries, _law, {"entries", "letters", "model", "first", "query"}),
}
