"""An analysis of coarse data as text, with the answer on top."""

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

from symident.coarse.answer import number, numbers, point
from symident.model.names import listing
from symident.report.text import Page, columns

if TYPE_CHECKING:
    from symident.coarse import Analysis, Estimate, Fit, Maximum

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


def describe(analysis: "Analysis", width: int = 80, everything: bool = False) -> str:
    """Return the text. Long tables are cut short unless `everything` is asked for."""
    page, problem = Page(width, everything), analysis.problem
    page.paragraph(analysis.answer)
    family, data = problem.family, problem.data
    size = f"{len(problem.states):,} state{'s' * (len(problem.states) > 1)}"
    if data:
        total = f"{int(data.total):,}" if data.total.denominator == 1 else number(float(data.total))
        size = (
            f"N = {total} in {len(data.sets):,} distinct set{'s' * (len(data.sets) > 1)} of {size}"
        )
    model = f"a model in {listing(family.parameters, 4)}" if family else "the law unrestricted"
    model = "the law fixed" if family and not family.parameters else model
    page.paragraph(
        f"{size}; {model}. Parameter distinctness holds under strong car, and "
        f"{_DISTINCT[analysis.distinct['weak'].holds]} under weak car.",
        gap=True,
    )
    if everything:
        page.paragraph(analysis.distinct["weak"].reason)
    if analysis.fit:
        _parametric(page, analysis, analysis.fit)
    elif analysis.strong:
        _saturated(page, analysis, analysis.strong)
    _events(page, analysis)
    _laws(page, analysis)
    if everything and analysis.vertices:
        page.paragraph("The vertices of Dempster's polytope:", gap=True)
        rows = [[number(p, True) for p in law.values()] for law in analysis.vertices]
        page.lines += columns([list(problem.states), *rows])
    for k, note in enumerate(problem.notes):
        page.paragraph(f"Note: {note}", gap=not k, rest="  ")
    if page.shortened:
        page.paragraph("Shortened: --all prints everything.", gap=True)
    return "\n".join(page.lines)


def _saturated(page: Page, analysis: "Analysis", strong: "Maximum") -> None:
    assert analysis.weak
    others = list(analysis.weak[1:])
    rows = [["state", "face value", *["weak car"] * len(others[:_MAXIMA]), _BOUNDS]]
    laws = [maximum.law for maximum in (strong, *others[:_MAXIMA])]
    rows += _state_rows(page, analysis, laws)
    rows.append(
        ["face-value likelihood", *(str(m.face_value) for m in (strong, *others[:_MAXIMA]))]
    )
    _table(page, rows)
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
    page.paragraph(
        f"The face-value estimate is the global maximum under strong car, {checked}. {unique}",
        gap=True,
    )
    if not analysis.weak.complete:
        page.paragraph("The list of weak-car maxima stopped at its limit.")
    page.shortened |= len(others) > _MAXIMA and not page.everything
    if page.everything and len(others) > _MAXIMA:
        page.paragraph("The further weak-car maxima:", gap=True)
        page.items([point({s: m.law[s] for s in m.support}) for m in others[_MAXIMA:]], _ROWS)


def _parametric(page: Page, analysis: "Analysis", fit: "Fit") -> None:
    pair, tests = (fit.strong, fit.weak), analysis.tests.values()
    cells = [numbers(e.values.values(), page.everything) for e in pair]
    values = list(map(list, zip(fit.strong.values, *cells, strict=True)))
    rows = [["", "strong car", "weak car", _BOUNDS], *page.fit(values, _ROWS)]
    rows += [
        [f"P({row[0]})", *row[1:]] if row[1:] else row
        for row in _state_rows(page, analysis, [e.law for e in pair])
    ]
    rows += [
        ["face-value likelihood", *(str(e.face_value) for e in pair)],
        ["profile likelihood", *(str(e.likelihood) for e in pair)],
        ["maximum", *map(_standing, pair)],
        ["likelihood-ratio test", *(number(test.statistic) for test in tests)],
        ["p-value", *("-" if t.p_value is None else f"{t.p_value:.2g}" for t in tests)],
        ["bootstrap replicates", *(str(test.replicates) for test in tests)],
    ]
    _table(page, rows)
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
    page.paragraph(" ".join(remarks), gap=True)
    if page.everything:
        page.paragraph("The weak-car maximum of each support:", gap=True)
        items = [
            f"{e.likelihood} at {point(e.values)}, on {' | '.join(e.support)}"
            for e in fit.by_support
        ]
        page.items(items, _ROWS)


def _standing(estimate: "Estimate") -> str:
    return f"global{', exact' * estimate.exact}" if estimate.is_global else "best found"


def _state_rows(page: Page, analysis: "Analysis", laws: Sequence[Any]) -> list[list[str]]:
    """A short view of many states shows the likeliest."""
    states = list(analysis.problem.states)
    if len(states) > _ROWS and not page.everything:
        states.sort(key=lambda state: -laws[0][state])
    ends = numbers((end for s in states for end in analysis.bounds[s]), page.everything)
    spans = [" to ".join(dict.fromkeys(pair)) for pair in zip(ends[::2], ends[1::2], strict=True)]
    cells = [numbers((law[s] for s in states), page.everything) for law in laws]
    return page.fit(list(map(list, zip(states, *cells, spans, strict=True))), _ROWS)


def _events(page: Page, analysis: "Analysis") -> None:
    rows = [["event", "face value", *["weak car"] * bool(analysis.fit), _BOUNDS]]
    for name, event in analysis.events.items():
        varies = event.range and event.range[1] - event.range[0] > 1e-6
        first = _span(page, event.range) if event.range and varies else number(event.strong)
        rows.append(
            [name, first, *[number(event.weak)] * bool(analysis.fit), _span(page, event.bounds)]
        )
    if analysis.events:
        _table(page, rows)


def _laws(page: Page, analysis: "Analysis") -> None:
    reports = analysis.laws
    table: dict[str, dict[str, str]] = {}
    for name, report in reports.items():
        cells = {check.condition: "yes" if check else "no" for check in report.checks}
        cells |= {_LIKELIHOODS[key]: str(value) for key, value in report.likelihoods.items()}
        cells |= {_COMPATIBLE[key]: "yes" if c else "no" for key, c in report.compatible.items()}
        for label, cell in cells.items():
            table.setdefault(label, {})[name] = cell
    if table:
        rows = [[label, *(row.get(name, "-") for name in reports)] for label, row in table.items()]
        _table(page, [["law", *reports], *rows])
    for name, report in reports.items():
        failed = [check for check in report.checks if not check]
        page.shortened |= len(failed) > 1 and not page.everything
        for check in failed if page.everything else failed[:1]:
            page.paragraph(f"{name} breaks {check.condition}:", gap=True)
            for (text,) in page.fit([[str(violation)] for violation in check.violations], 3):
                page.paragraph(text, first="  ", rest="      ")
        if report.repair is not None:
            page.paragraph(report.repair.reason)
            if repaired := report.repair.repaired:
                rows = [
                    [f"{state}:", ", ".join(f"{x} for {'|'.join(s)}" for s, x in row.items())]
                    for state, row in repaired.table.items()
                    if not repaired.law[state]
                ]
                page.items([" ".join(row) for row in rows], 6)
        if page.everything and (reasons := [c.reason for c in report.compatible.values() if not c]):
            page.paragraph(f"{name} and the data:", gap=True)
            page.items(reasons, 6)


def _span(page: Page, ends: Sequence[Any]) -> str:
    return " to ".join(dict.fromkeys(numbers(ends, page.everything)))


def _table(page: Page, rows: list[list[str]]) -> None:
    page.lines += ["", *columns(rows)]
