"""The plain answer: may the coarsening be ignored, under what, and does the estimate change?"""

from collections.abc import Iterable, Mapping
from fractions import Fraction
from typing import TYPE_CHECKING

from symident.coarse.records import AnalysisRecord
from symident.model.names import listing

if TYPE_CHECKING:
    from symident.coarse.parametric import Fit

_LONGEST_FRACTION = 7
_EITHER = "The coarsening may be ignored if it is at random (car), in the weak or the strong sense."


def answer(analysis: AnalysisRecord) -> str:
    problem = analysis.problem
    if problem.mechanism == "not-car":
        return (
            "The coarsening may not be ignored: this model's mechanism is not car, weak or strong. "
            "The face-value estimate can be biased; `symident check` says what is identified."
        )
    if problem.mechanism == "unsettled":
        return (
            "Whether the coarsening may be ignored is undecided: this model's mechanism was not "
            "shown to be car, nor to break it. `symident check` says what is identified."
        )
    if problem.data is None:
        sentences = [*_tables(analysis), _without_data(analysis)]
    elif analysis.fit:
        sentences = _parametric(analysis, analysis.fit)
    else:
        sentences = _saturated(analysis)
    if problem.mechanism == "car":
        sentences.append("This model's own mechanism is strong car.")
    return " ".join(sentences)


def number(value: Fraction | float, whole: bool = False) -> str:
    """Write a short fraction as it is, and any other number to six digits."""
    if isinstance(value, Fraction) and (whole or len(str(value)) <= _LONGEST_FRACTION):
        return str(value)
    return f"{float(value) + 0.0:.6g}"


def numbers(values: Iterable[Fraction | float], whole: bool = False) -> list[str]:
    """Write a column: in fractions if they are all short, and else in decimals."""
    column = list(values)
    short = whole or all(len(str(value)) <= _LONGEST_FRACTION for value in column)
    return [number(value if short else float(value), whole) for value in column]


def point(values: Mapping[str, Fraction | float]) -> str:
    return ", ".join(f"{name} = {number(value)}" for name, value in values.items())


def _tables(analysis: AnalysisRecord) -> list[str]:
    """Sort a file's own coarsening tables by the car that they satisfy."""
    kinds: dict[str, list[str]] = {}
    for name, report in analysis.laws.items():
        if report.checks and not analysis.problem.mechanism:
            weak, strong, _ = report.checks
            kind = "strong car" if strong else "weak car only" if weak else "not car"
            kinds.setdefault(kind, []).append(name)
    return [f"The coarsening of {listing(names)} is {kind}." for kind, names in kinds.items()]


def _without_data(analysis: AnalysisRecord) -> str:
    if analysis.ignorable["weak"]:
        return "In this model a coarsening may be ignored if it is weak or strong car."
    return (
        "In this model a coarsening may be ignored if it is strong car. Under weak car that "
        "depends on the data, and there are none here."
    )


def _saturated(analysis: AnalysisRecord) -> list[str]:
    data, strong, weak = analysis.problem.data, analysis.strong, analysis.weak
    assert data and strong and weak
    if len(data.seen_alone) == len(data.sets):
        return ["No observation is coarse, so there is nothing to ignore."]
    sentences = [_EITHER]
    if data.seen_alone.issuperset(data.space.members(strong.support)):
        sentences.append("Both give the same estimate.")
    else:
        count = len(weak) - 1
        others = (
            "a law on another support is" if count == 1 else f"laws on {count} other supports are"
        )
        others = others if weak.complete else "laws on other supports are"
        sentences.append(
            f"The face-value estimate is a maximum under both, but under weak car {others} as "
            "likely."
        )
    if strong.unique is False:
        sentences.append("Even under strong car it is not the only maximum.")
    return [*sentences, "With the law unrestricted, the data cannot test car."]


def _parametric(analysis: AnalysisRecord, fit: "Fit") -> list[str]:
    tests, rejected = analysis.tests, analysis.rejected
    sentences = [
        {
            "either": _EITHER,
            "strong-only": "The coarsening may be ignored under strong car but not under weak car.",
            "weak-only": "The coarsening may be ignored under weak car but not under strong car.",
            "neither": "The coarsening should not be ignored.",
            "strong-at-least": "The coarsening may be ignored under strong car.",
            "undecided": "The coarsening should not be ignored under strong car.",
        }[analysis.verdict]
    ]
    if analysis.estimate_changes is None:
        sentences.append(
            "No better estimate was found under weak car, but not every boundary was searched."
        )
    elif not analysis.estimate_changes:
        sentences.append("Weak and strong car give the same estimate.")
    elif len(fit.weak.values) <= 3:
        sentences.append(
            f"Weak car changes the estimate from {point(fit.strong.values)} to "
            f"{point(fit.weak.values)}."
        )
    else:
        sentences.append("Weak car changes the estimate, to a law with a smaller support.")
    estimates = {"strong": fit.strong, "weak": fit.weak}
    if loose := [name for name, estimate in estimates.items() if estimate.flat or estimate.tied]:
        sentences.append(
            f"Under {listing(loose)} car the data do not single out the parameters: other values "
            "are as likely."
        )
    kept = [name for name, t in tests.items() if name not in rejected and t.p_value is not None]
    for verb, conjunction, names in (
        ("Given the model, the data reject", " and ", rejected),
        ("The data do not reject", " or ", kept),
    ):
        if names:
            parts = [f"{name} car (p = {tests[name].p_value:.2g})" for name in names]
            sentences.append(f"{verb} {conjunction.join(parts)}.")
    untested = {name: test.note for name, test in tests.items() if test.p_value is None}
    for note in dict.fromkeys(untested.values()):
        named = " or ".join(name for name in untested if untested[name] == note)
        sentences.append(f"There is no test of {named} car: {note}.")
    return sentences
