"""An analysis of coarse data as a document, with the answer on top."""

from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING

from symident.coarse.answer import answer, number, numbers, point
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
        rows = [[number(p, True) for p in law.values()] for law in analysis.vertices]
        title = Paragraph("The vertices of Dempster's polytope:")
        document.append(Group([title, Table([analysis.problem.states], rows)]))
    notes = [Paragraph(f"Note: {note}", hang=2) for note in analysis.problem.notes]
    return [*document, Group(notes), IfAbridged("Shortened: --all prints everything.")]


def _setting(analysis: AnalysisRecord) -> str:
    family, data = analysis.problem.family, analysis.problem.data
    size = _counted(len(analysis.problem.states), "state")
    if data:
        total = f"{int(data.total):,}" if data.total.denominator == 1 else number(float(data.total))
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
            point({state: maximum.law[state] for state in maximum.support}) for maximum in further
        ]
        document.append(Folded("More maxima", [_listed("The further weak-car maxima:", laws)]))
    return document


def _parametric(analysis: AnalysisRecord, fit: "Fit", everything: bool) -> Document:
    pair, tests = (fit.strong, fit.weak), analysis.tests.values()
    cells = [numbers(e.values.values(), everything) for e in pair]
    rows = abridge([*zip(fit.strong.values, *cells, strict=True)], None if everything else _ROWS)
    rows += _state_rows(analysis, [e.law for e in pair], "P({})", everything)
    rows += [
        ["face-value likelihood", *(str(e.face_value) for e in pair)],
        ["profile likelihood", *(str(e.likelihood) for e in pair)],
        ["maximum", *map(_kind_of_maximum, pair)],
        ["likelihood-ratio test", *(number(test.statistic) for test in tests)],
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
            f"{e.likelihood} at {point(e.values)}, on {' | '.join(e.support)}"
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
    ends = numbers((end for state in states for end in analysis.bounds[state]), everything)
    spans = [" to ".join(dict.fromkeys(pair)) for pair in zip(ends[::2], ends[1::2], strict=True)]
    cells = [numbers((law[state] for state in states), everything) for law in laws]
    rows = [*zip(map(label.format, states), *cells, spans, strict=True)]
    return abridge(rows, None if everything else _ROWS)


def _events(analysis: AnalysisRecord, everything: bool) -> Table:
    def span(ends: Sequence[Number]) -> str:
        return " to ".join(dict.fromkeys(numbers(ends, everything)))

    rows = []
    for name, event in analysis.events.items():
        if event.range and event.range[1] - event.range[0] > 1e-6:
            estimates = [span(event.range)]
        else:
            estimates = [number(event.strong)]
        if analysis.fit:
            estimates.append(number(event.weak))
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
