"""An analysis of coarse data in words: may the coarsening be ignored, and then the tables."""

from collections.abc import Iterable, Mapping, Sequence
from fractions import Fraction
from typing import TYPE_CHECKING

from symident.coarse.maxima import Maximum, Number, WeakMaxima
from symident.coarse.records import AnalysisRecord, LawReport
from symident.document.blocks import (
    Block,
    Document,
    Folded,
    Group,
    IfAbridged,
    Items,
    Paragraph,
    Table,
    Text,
    abridge,
)
from symident.model.names import listing
from symident.report.notes import paragraphs

if TYPE_CHECKING:
    from symident.coarse.parametric import Estimate, Fit

_LONGEST_FRACTION = 7
_EITHER = "The coarsening may be ignored if it is at random (car), in the weak or the strong sense."
_ROWS = 16
_MAXIMA = 2
_BOUNDS = "bounds without car"

_LIKELIHOODS = {
    "face_value": "face-value likelihood",
    "observed": "observed-data likelihood",
    "c_weak": "c, weak car",
    "c_strong": "c, strong car",
    "profile_weak": "profile, weak car",
    "profile_strong": "profile, strong car",
    "profile_none": "profile, no assumption",
}
_COMPATIBLE = {
    "none": "compatible with the data",
    "weak": "weak-car compatible",
    "strong": "strong-car compatible",
}
_DISTINCT = {True: "holds", False: "fails", None: "is unsettled"}


def describe(analysis: AnalysisRecord, everything: bool) -> Document:
    """Return the document. Long tables are cut short unless `everything` is asked for."""
    setting = [_setting(analysis)]
    if everything:
        setting.append(analysis.distinct["weak"].reason)
    document: list[Block] = [Paragraph(answer(analysis)), paragraphs(setting)]
    if analysis.fit:
        document += _parametric(analysis, analysis.fit, everything)
    elif analysis.strong and analysis.weak:
        document += _saturated(analysis, analysis.strong, analysis.weak, everything)
    document += [_events(analysis, everything), _laws(analysis.laws)]
    for name, report in analysis.laws.items():
        document += _faults(name, report, everything)
    if everything and analysis.vertices:
        rows = [[_number(p, True) for p in law.values()] for law in analysis.vertices]
        title = Paragraph("The vertices of Dempster's polytope:")
        document.append(Group([title, Table([analysis.problem.states], rows)]))
    notes = [Paragraph(f"Note: {note}", hang=2) for note in analysis.problem.notes]
    return [*document, Group(notes), IfAbridged("Shortened: --all prints everything.")]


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
        sentences = _parametric_answer(analysis, analysis.fit)
    else:
        sentences = _saturated_answer(analysis)
    if problem.mechanism == "car":
        sentences.append("This model's own mechanism is strong car.")
    return " ".join(sentences)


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


def _saturated_answer(analysis: AnalysisRecord) -> list[str]:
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


def _parametric_answer(analysis: AnalysisRecord, fit: "Fit") -> list[str]:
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
            f"Weak car changes the estimate from {_point(fit.strong.values)} to "
            f"{_point(fit.weak.values)}."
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


def _setting(analysis: AnalysisRecord) -> str:
    family, data = analysis.problem.family, analysis.problem.data
    size = _counted(len(analysis.problem.states), "state")
    if data:
        is_whole = data.total.denominator == 1
        total = f"{int(data.total):,}" if is_whole else _number(float(data.total))
        size = f"N = {total} in {_counted(len(data.sets), 'distinct set')} of {size}"
    if family is None:
        model = "the law unrestricted"
    elif family.parameters:
        model = f"a model in {listing(family.parameters, 4)}"
    else:
        model = "the law fixed"
    return (
        f"{size}; {model}. Parameter distinctness holds under strong car, and "
        f"{_DISTINCT[analysis.distinct['weak'].holds]} under weak car."
    )


def _counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}s" if count > 1 else f"{count} {noun}"


def _saturated(
    analysis: AnalysisRecord, strong: Maximum, weak: WeakMaxima, everything: bool
) -> Document:
    shown, further = [strong, *weak[1 : 1 + _MAXIMA]], weak[1 + _MAXIMA :]
    head = ["state", "face value", *["weak car"] * (len(shown) - 1), _BOUNDS]
    rows = _state_rows(analysis, [maximum.law for maximum in shown], "{}", everything)
    rows.append(["face-value likelihood", *(str(maximum.face_value) for maximum in shown)])
    checked = (
        "checked exactly"
        if strong.exact
        else f"to within {strong.face_value.error:.1g} in log-likelihood"
    )
    unique = {
        True: "It is unique.",
        False: "Other laws give each observed set the same probability, and so are as likely. "
        "For an event's range over them, give --event.",
        None: "Whether it is unique was not settled.",
    }[strong.unique]
    remarks = [
        f"The face-value estimate is the global maximum under strong car, {checked}. {unique}"
    ]
    if not weak.complete:
        remarks.append("The list of weak-car maxima stopped at its limit.")
    document: list[Block] = [Table([head], rows), paragraphs(remarks)]
    if further:
        laws = [
            _point({state: maximum.law[state] for state in maximum.support}) for maximum in further
        ]
        document.append(Folded("More maxima", [_listed("The further weak-car maxima:", laws)]))
    return document


def _parametric(analysis: AnalysisRecord, fit: "Fit", everything: bool) -> Document:
    pair, tests = (fit.strong, fit.weak), analysis.tests.values()
    cells = [_numbers(e.values.values(), everything) for e in pair]
    rows = abridge([*zip(fit.strong.values, *cells, strict=True)], None if everything else _ROWS)
    rows += _state_rows(analysis, [e.law for e in pair], "P({})", everything)
    rows += [
        ["face-value likelihood", *(str(e.face_value) for e in pair)],
        ["profile likelihood", *(str(e.likelihood) for e in pair)],
        ["maximum", *map(_kind_of_maximum, pair)],
        ["likelihood-ratio test", *(_number(test.statistic) for test in tests)],
        ["p-value", *("-" if t.p_value is None else f"{t.p_value:.2g}" for t in tests)],
        ["bootstrap replicates", *(str(test.replicates) for test in tests)],
    ]
    remarks = [
        f"The tests are against any coarsening, with likelihood {fit.unrestricted.likelihood}."
    ]
    if not fit.unrestricted.is_global:
        remarks.append("No coarsening was found under which this model fits the data perfectly.")
    if not fit.complete:
        remarks.append("Some boundary supports could not be searched.")
    if flat := [name for name, e in zip(("strong", "weak"), pair, strict=True) if e.flat]:
        remarks.append(
            f"Under {listing(flat)} car the likelihood is flat, or rises towards an open end."
        )
    remarks += [f"The bootstrap stopped early: {t.note}." for t in tests if t.note and t.p_value]
    head = ["", "strong car", "weak car", _BOUNDS]
    document: list[Block] = [Table([head], rows), Paragraph(" ".join(remarks))]
    if everything:
        maxima = [
            f"{e.likelihood} at {_point(e.values)}, on {' | '.join(e.support)}"
            for e in fit.by_support
        ]
        document.append(_listed("The weak-car maximum of each support:", maxima))
    return document


def _kind_of_maximum(estimate: "Estimate") -> str:
    if not estimate.is_global:
        return "best found"
    return "global, exact" if estimate.exact else "global"


def _state_rows(
    analysis: AnalysisRecord, laws: Sequence[Mapping[str, Number]], label: str, everything: bool
) -> list[Sequence[Text]]:
    """A short view of many states shows the likeliest."""
    states = list(analysis.problem.states)
    if len(states) > _ROWS and not everything:
        states.sort(key=lambda state: -laws[0][state])
    ends = _numbers((end for state in states for end in analysis.bounds[state]), everything)
    spans = [" to ".join(dict.fromkeys(pair)) for pair in zip(ends[::2], ends[1::2], strict=True)]
    cells = [_numbers((law[state] for state in states), everything) for law in laws]
    rows = [*zip(map(label.format, states), *cells, spans, strict=True)]
    return abridge(rows, None if everything else _ROWS)


def _events(analysis: AnalysisRecord, everything: bool) -> Table:
    def span(ends: Sequence[Number]) -> str:
        return " to ".join(dict.fromkeys(_numbers(ends, everything)))

    rows = []
    for name, event in analysis.events.items():
        if event.range and event.range[1] - event.range[0] > 1e-6:
            estimates = [span(event.range)]
        else:
            estimates = [_number(event.strong)]
        if analysis.fit:
            estimates.append(_number(event.weak))
        rows.append([name, *estimates, span(event.bounds)])
    heads = ["face value", "weak car"] if analysis.fit else ["face value"]
    return Table([["event", *heads, _BOUNDS]], rows)


def _laws(reports: Mapping[str, LawReport]) -> Table:
    table: dict[str, dict[str, str]] = {}
    for name, report in reports.items():
        cells = {check.condition: "yes" if check else "no" for check in report.checks}
        cells |= {_LIKELIHOODS[key]: str(value) for key, value in report.likelihoods.items()}
        cells |= {_COMPATIBLE[key]: "yes" if c else "no" for key, c in report.compatible.items()}
        for label, cell in cells.items():
            table.setdefault(label, {})[name] = cell
    rows = [[label, *(row.get(name, "-") for name in reports)] for label, row in table.items()]
    return Table([["law", *reports]], rows)


def _faults(name: str, report: LawReport, everything: bool) -> Document:
    """Say where a law's table breaks car, how that can be repaired, and why it misfits the data."""
    breaches: list[list[Block]] = []
    for check in report.checks:
        if not check:
            lines = abridge([[str(v)] for v in check.violations], None if everything else 3)
            breaches.append(
                [Paragraph(f"{name} breaks {check.condition}:"), Items([line for (line,) in lines])]
            )
    if len(breaches) > 1 and not everything:
        breaches = [[*breaches[0], Folded("More", [*map(Group, breaches[1:])])]]
    if report.repair is not None:
        breaches[-1].append(Paragraph(report.repair.reason))
        if repaired := report.repair.repaired:
            rows = [
                f"{state}: " + ", ".join(f"{x} for {'|'.join(s)}" for s, x in row.items())
                for state, row in repaired.table.items()
                if not repaired.law[state]
            ]
            breaches[-1].append(Items(rows, most=6))
    document = [*map(Group, breaches)]
    reasons = [outcome.reason for outcome in report.compatible.values() if not outcome]
    if everything and reasons:
        document.append(_listed(f"{name} and the data:", reasons))
    return document


def _listed(title: str, items: Sequence[str]) -> Group:
    return Group([Paragraph(title), Items(items, most=_ROWS)])


def _number(value: Fraction | float, whole: bool = False) -> str:
    """Write a short fraction as it is, and any other number to six digits."""
    if isinstance(value, Fraction) and (whole or len(str(value)) <= _LONGEST_FRACTION):
        return str(value)
    return f"{float(value) + 0.0:.6g}"


def _numbers(values: Iterable[Fraction | float], whole: bool = False) -> list[str]:
    """Write a column: in fractions if they are all short, and else in decimals."""
    column = list(values)
    short = whole or all(len(str(value)) <= _LONGEST_FRACTION for value in column)
    return [_number(value if short else float(value), whole) for value in column]


def _point(values: Mapping[str, Fraction | float]) -> str:
    return ", ".join(f"{name} = {_number(value)}" for name, value in values.items())
