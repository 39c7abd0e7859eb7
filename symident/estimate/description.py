"""One fit, or the fits of a grid, as a document."""

import math
from collections.abc import Mapping, Sequence

from symident.document.blocks import Column, Document, Group, Paragraph, Table
from symident.estimate.estimates import Estimate
from symident.estimate.records import FitRecord
from symident.estimate.tipping import Tipping
from symident.model.names import listing
from symident.report import notes
from symident.verdicts import Verdict

METHODS = {
    "mle": "maximum likelihood",
    "em": "maximum likelihood, found by EM",
    "pairwise": "the pairwise conditional likelihood",
    "gee": "weighted estimating equations (GEE)",
    "optimal-gee": "optimally weighted estimating equations (GEE)",
    "eif": "the efficient influence function",
    "means": "the known equations in means",
    "ipw": "inverse probability weighting",
    "aipw": "augmented weighting",
    "gmm": "the generalised method of moments",
    "ignorable": "the ignorable likelihood",
    "complete-case": "complete-case analysis",
    "multiple-imputation": "multiple imputation",
    "oracle": "the likelihood of the full data",
}

_LAWS = {"target": "the target law", "full": "the full law", "parameters": "the parameters"}
_PATTERNS = 12
_SOLUTIONS = 3


def describe(fits: Sequence[FitRecord]) -> Document:
    def said(sentences: Sequence[Sequence[str]]) -> Group:
        return notes.paragraphs(_placed(fits, sentences))

    return [
        notes.paragraphs(notes.opening(fits[0].notes)),
        said([_headline(fit) for fit in fits]),
        _estimates(fits),
        *tipping(searches(fits)),
        said([_withheld(fit) for fit in fits]),
        said([_diagnostics(fit) for fit in fits]),
        *(block for fit in fits for block in solutions(fit)),
        pattern_table(fits[0].patterns),
        said([notes.closing(fit.notes) for fit in fits]),
    ]


def account(fit: FitRecord) -> list[str]:
    """Return all that is said of one fit besides its tables."""
    return [*_headline(fit), *_withheld(fit), *_diagnostics(fit), *notes.closing(fit.notes)]


def doubts(fits: Sequence[FitRecord]) -> list[str]:
    """Return what must be read with a curve: its method, assumptions and unsettled verdicts."""
    return _placed(fits, [_headline(fit) for fit in fits])


def _placed(fits: Sequence[FitRecord], sentences: Sequence[Sequence[str]]) -> list[str]:
    """Say each of the fits' sentences once, with its points unless it holds on the whole grid."""
    shared, placed = [], []
    for line in dict.fromkeys(line for lines in sentences for line in lines):
        holds = [line in lines for lines in sentences]
        inside = [fit.grid for fit, x in zip(fits, holds, strict=True) if x]
        outside = [fit.grid for fit, x in zip(fits, holds, strict=True) if not x]
        if not outside:
            shared.append(line)
        elif len(outside) < len(inside):
            placed.append(f"Except at {_points(outside)}: {line}")
        else:
            placed.append(f"At {_points(inside)}: {line}")
    return shared + placed


def _points(grids: Sequence[Mapping[str, float]]) -> str:
    if len(grids[0]) > 1:
        return "; ".join(map(point, grids))
    (name,) = grids[0]
    return f"{name} = {listing((f'{grid[name]:g}' for grid in grids), len(grids))}"


def cell(e: Estimate | None) -> str:
    """Write an estimate with its standard error and interval, which each stay on one line."""
    if e is None:
        return "no estimate"
    value, se, *ends = (
        _number(x, e.se or e.estimate) for x in (e.estimate, e.se, e.lower, e.upper)
    )
    return f"{value}\xa0({se}) [{ends[0]},\xa0{ends[1]}]".replace("-", "\N{MINUS SIGN}")


def _headline(fit: FitRecord) -> list[str]:
    if fit.method is None:
        return []
    methods = " and by ".join(METHODS[method] for method in fit.method.split("+"))
    lines = [f"Estimates by {methods}, from {_count(fit.units)} units."]
    if fit.comparison:
        lines.append(f"For comparison only: {fit.comparison}")
    if fit.assumptions:
        lines.append(f"The estimates also assume that {'; and that '.join(fit.assumptions)}.")
    finished = [name for name in fit.verdicts if name not in fit.timed_out]
    for verdict, words in (
        (Verdict.UNDECIDED, "Undecided: it is not known whether the data determine {}."),
        (Verdict.LOCAL, "Locally identified: other values of {} may fit as well."),
    ):
        if names := [name for name in finished if fit.verdicts[name] == verdict]:
            lines.append(words.format(_subjects(fit, _narrowed(fit, names))))
    if fit.timed_out:
        lines.append(
            "Time ran out on checking whether the data determine "
            f"{_subjects(fit, fit.timed_out)}. Allow more with --timeout."
        )
    return lines


def _narrowed(fit: FitRecord, names: list[str]) -> list[str]:
    """Leave out "the parameters" if only some of those that are shown have its verdict."""
    some = [name for name in names if fit.keywords.get(name) != "parameters"]
    return some if some and not set(fit.estimates) <= set(some) else names


def _subjects(fit: FitRecord, names: Sequence[str]) -> str:
    """Name the laws if there are any, since they cover their parameters."""
    return listing([_LAWS[fit.keywords[name]] for name in names if name in fit.keywords] or names)


def _estimates(fits: Sequence[FitRecord]) -> Table:
    header = ["", *fits[0].grid, "estimate", "se", "2.5%", "97.5%"]
    is_random = any(fit.monte_carlo_errors for fit in fits)
    if is_random:
        header.append("MC error")
    rows = []
    for name in dict.fromkeys(name for fit in fits for name in fit.estimates):
        for fit in (fit for fit in fits if name in fit.estimates):
            e = fit.estimates[name]
            numbers = [e.estimate, e.se, e.lower, e.upper]
            if is_random:
                numbers.append(fit.monte_carlo_errors.get(name))
            point = (f"{value:g}" for value in fit.grid.values())
            rows.append([name, *point, *(_number(x, e.se or e.estimate) for x in numbers)])
    return _table(header, rows)


def searches(fits: Sequence[FitRecord]) -> tuple[Tipping, ...]:
    """Return each search for tipping points once."""
    return tuple({(t.term, *t.held.values()): t for fit in fits for t in fit.tipping}.values())


def tipping(found: Sequence[Tipping]) -> Document:
    """Write a sentence for each finding, or with several lines through the grid, a table."""
    if not found:
        return []
    if len({tuple(t.held.values()) for t in found}) == 1:
        terms: dict[str, list[str]] = {}
        for t in found:
            terms.setdefault(_finding(t), []).append(t.term)
        lines = [f"Tipping point for {listing(x, 9)}: {words}." for words, x in terms.items()]
        return [notes.paragraphs(lines)]
    document: list[Paragraph | Table] = []
    for term in dict.fromkeys(t.term for t in found):
        own = (t for t in found if t.term == term)
        rows = [[*(f"{x:g}" for x in t.held.values()), _finding(t)] for t in own]
        columns = [*(Column("right") for _ in found[0].held), Column()]
        document += [
            Paragraph(f"Tipping points for {term}:"),
            Table([[*found[0].held, "tipping point"]], rows, columns),
        ]
    return document


def _finding(found: Tipping) -> str:
    along, null, (first, last) = found.along, f"{found.null:g}", found.span
    if found.gaps == (found.span,) and not found.points:
        return f"unknown, as there is no interval at some values of {along} in every step"
    decimals = 3 - math.floor(math.log10(last - first))
    parts = [
        f"{along} = {round(p.value, decimals):z.12g}, where the interval "
        f"{'ceases' if p.excludes_above else 'starts'} to hold {null}"
        for p in found.points
    ]
    if not parts:
        parts = [f"none found from {along} = {first:g} to {last:g}"]
        if found.excludes is not None:
            where = "each point that has one" if found.gaps else "each point"
            parts[0] += (
                f"; the interval {'excludes' if found.excludes else 'holds'} {null} at {where}"
            )
    if gaps := [f"{low:g} to {high:g}" for low, high in found.gaps]:
        parts.append(f"not searched from {listing(gaps, 9)}, where some value has no interval")
    return "; ".join(parts)


def _withheld(fit: FitRecord) -> list[str]:
    by_reason: dict[str, list[str]] = {}
    for name, reason in fit.withheld.items():
        by_reason.setdefault(reason, []).append(_subjects(fit, [name]))
    return [f"No estimate of {listing(names, 9)}. {reason}" for reason, names in by_reason.items()]


def _diagnostics(fit: FitRecord) -> list[str]:
    lines = []
    if fit.errors and fit.estimates:
        lines.append(f"Standard errors: {fit.errors}.")
    if fit.monte_carlo_errors:
        lines.append("The Monte Carlo (MC) error is how far an estimate moves with the seed.")
    measures = []
    if fit.log_likelihood is not None:
        given = fit.conditional_log_likelihood
        also = "" if given is None else f", or {given:.3f} given {listing(fit.covariates)}"
        measures.append(f"Log-likelihood {fit.log_likelihood:.3f}{also}.")
    if test := fit.goodness_of_fit:
        p = test.p_value
        chance = "" if p is None else ", p<0.0001" if p < 1e-4 else f", p={p:.4f}"
        measures.append(
            f"Goodness of fit ({test.test}): {max(test.statistic, 0.0):.2f} "
            f"on {test.df} df{chance}."
        )
    return [*lines, " ".join(measures)] if measures else lines


def solutions(fit: FitRecord) -> Document:
    shown = fit.solutions[:_SOLUTIONS]
    if not shown or not fit.estimates:
        return []
    place = f" at {point(fit.grid)}" if fit.grid else ""
    cut = f"; {len(shown)} are shown" if fit.solutions[len(shown) :] else ""
    header = ["", "above", *(f"other {k + 1}" for k in range(len(shown)))]
    rows = []
    for name, e in fit.estimates.items():
        values = [e.estimate, *(solution.values.get(name) for solution in shown)]
        rows.append([name, *(_number(x, e.se or e.estimate) for x in values)])
    if fit.log_likelihood is not None:
        values = [fit.log_likelihood, *(solution.log_likelihood for solution in shown)]
        rows.append(["log-likelihood", *("-" if x is None else f"{x:.3f}" for x in values)])
    if fit.conditional_log_likelihood is not None:
        values = [fit.conditional_log_likelihood, *(s.conditional_log_likelihood for s in shown)]
        rows.append(["given covariates", *("-" if x is None else f"{x:.3f}" for x in values)])
    title = Paragraph(f"Other solutions{place}: {len(fit.solutions)} found{cut}.")
    return [title, _table(header, rows)]


def pattern_table(patterns: Mapping[tuple[str, ...], float]) -> Table:
    counts = [(", ".join(names) or "nothing", count) for names, count in patterns.items()]
    units = sum(patterns.values())
    if len(counts) > _PATTERNS:
        counts.sort(key=lambda pair: -pair[1])
        rare = counts[_PATTERNS - 1 :]
        counts[_PATTERNS - 1 :] = [(f"{len(rare)} other patterns", sum(n for _, n in rare))]
    rows = [[names, _count(count), f"{count / units:.1%}"] for names, count in counts]
    return _table(["missing", "units", "share"], rows)


def point(grid: Mapping[str, float]) -> str:
    return ", ".join(f"{name} = {value:g}" for name, value in grid.items())


def _count(count: float) -> str:
    return f"{count:,.0f}" if count == round(count) else f"{count:,.6g}"


def _number(value: float | None, scale: float) -> str:
    """Write four decimals, or an exponent if they would hide a row whose scale is small."""
    if value is None or math.isnan(value):
        return "-"
    plain = abs(value) < 1e9 and (value == 0 or max(abs(value), abs(scale)) >= 0.001)
    return f"{value:z.4f}" if plain else f"{value:.2e}"


def _table(header: list[str], rows: list[list[str]]) -> Table:
    """The names are on the left, and the numbers on the right."""
    return Table([header], rows, [Column(), *[Column("right")] * (len(header) - 1)])
