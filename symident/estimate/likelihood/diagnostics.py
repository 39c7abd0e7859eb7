"""What the reader should know about a maximum, in sentences that hold no estimate."""

from collections.abc import Iterator, Sequence
from itertools import compress

import numpy as np

from symident.data.table import name_rows
from symident.estimate.likelihood.fractional import DRAWS
from symident.estimate.likelihood.objective import Iterate
from symident.estimate.likelihood.uncertainty import DeltaEstimates, Uncertainty
from symident.law.quadrature.factors import FamilyFactor
from symident.law.quadrature.quantities import Quantities
from symident.model.names import listing
from symident.numerics.arrays import Bools

_CERTAIN = 1e-6
"""A probability this near to 1 is taken to be 1."""


def failure(point: Iterate, uncertainty: Uncertainty) -> str | None:
    """Say why a point gives no estimate at all, if it gives none."""
    if not point.is_accurate:
        hidden = uncertainty.objective.likelihood.completions.hidden
        return (
            f"The integrals over {listing(hidden)} had "
            "not settled at the finest rule, so there are no estimates."
        )
    space = uncertainty.objective.space
    if point.converged:
        return None
    ending = space.free[space.bounded & (np.abs(point.derivative) < _CERTAIN)]
    cause = "The likelihood may rise for ever, as when a variance can fall to zero."
    if names := [space.model.names[k] for k in ending if k < len(space.model.named)]:
        cause = f"The likelihood was still rising, with {listing(names)} at the end of the range."
    return f"The fit did not converge in {point.steps:,} steps, so there are no estimates. {cause}"


def notes(
    uncertainty: Uncertainty, names: Sequence[str], reading: DeltaEstimates, weak: Bools
) -> Iterator[str]:
    """`names` are those of the reading: the model's parameters, and then the queries."""
    model = uncertainty.objective.likelihood.model
    parameters, asked = reading.values[: model.size], reading.values[model.size :]
    edge = [name for name, on in zip(model.names, reading.at_boundary, strict=False) if on]
    edge = edge if uncertainty.flat.size or uncertainty.inequalities else []
    edge += [name for name in _references(uncertainty) if name not in edge]
    places = []
    if edge:
        places.append(f"{listing(edge)} {_verb(edge, 'is', 'are')} at the end of the range")
    if uncertainty.inequalities:
        places.append(f"{listing(uncertainty.inequalities)} is at zero")
    if places:
        yield f"Boundary solution: {', and '.join(places)}. The model's positivity is in doubt."
    if uncertainty.limits:
        yield (
            f"The maximum lies on the edge of what {listing(uncertainty.limits)} allows: the data "
            "alone would go past it, and the usual standard errors do not hold there."
        )
    open_ = [name for name, x in zip(model.names, parameters, strict=True) if np.isnan(x)]
    for name, factor in model.factors.items() if open_ else ():
        terms = [model.names[k] for k in model.owners[name] if model.names[k] in open_]
        can_separate = terms and isinstance(factor, FamilyFactor) and factor.kind != "real"
        sentence = _separation(uncertainty, name, terms) if can_separate else None
        if sentence:
            open_ = [other for other in open_ if other not in terms]
            yield sentence
    open_ += [name for name, x in zip(names[model.size :], asked, strict=True) if np.isnan(x)]
    if open_ := list(dict.fromkeys(open_)):
        yield (
            f"These data do not determine {listing(open_)}: other values fit as well, or the best "
            "is infinite."
        )
    if weakly := sorted(compress(names, weak), key=lambda name: name in model.names):
        yield (
            f"Weak identification: the likelihood is nearly flat in {listing(weakly)}, whose "
            f"standard {_verb(weakly, 'error is', 'errors are')} over five times what complete "
            "data would give."
        )


def accuracy(uncertainty: Uncertainty, asked: Quantities) -> Iterator[str]:
    if not asked.is_accurate:
        yield (
            "The integrals in a query had not settled at the finest rule, so it has no estimate. "
            "A mean in it may be infinite."
        )
    completions = uncertainty.objective.likelihood.completions
    if completions.is_frozen and not completions.is_exact:
        yield (
            f"EM gave each incomplete unit {DRAWS} random imputations, so the last digits depend "
            "on the seed. The method mle has no such error."
        )


def rivals(gaps: Sequence[float]) -> Iterator[str]:
    """`gaps` say how far below the best lie the maxima that a test would not reject."""
    ties = sum(gap < 1e-3 for gap in gaps)
    if ties:
        yield (
            f"{'Another solution fits' if ties == 1 else f'{ties} other solutions fit'} as well as "
            "this one. The data cannot choose, so each interval spans them all."
        )
    if near := len(gaps) - ties:
        yield (
            f"The likelihood has {'another maximum' if near == 1 else f'{near} other maxima'} that "
            "a test at 5% would not reject. The intervals allow for that."
        )


def _verb(names: Sequence[str], one: str, many: str) -> str:
    return one if len(names) == 1 else many


def _references(uncertainty: Uncertainty) -> Iterator[str]:
    """Yield the entries at zero that are no parameter, being one minus two or more others."""
    model = uncertainty.objective.likelihood.model
    for table in model.tables if uncertainty.flat.size else ():
        logs = table.log_probabilities(uncertainty.point.theta)
        for row, reference in enumerate(table.references.tolist()):
            if logs[row, reference] < np.log(_CERTAIN) and logs[row].max() < -10 * _CERTAIN:
                cell = (*map(int, np.unravel_index(row, table.shape)), reference)
                yield model.layout.entry_name(table.node.name, cell)


def _separation(uncertainty: Uncertainty, name: str, terms: list[str]) -> str | None:
    """Name the rows whose value of a node the fit takes to be certain, if there are any."""
    likelihood, point = uncertainty.objective.likelihood, uncertainty.point
    model, units = likelihood.model, likelihood.units
    if model.factors[name].has_zeros:
        return None
    certain = np.zeros(likelihood.size)
    for part in likelihood.completions.at(point.theta, point.level, gradients=False):
        posterior, owner = part.posterior[1], part.rows.units[part.rows.owner]
        for other, where, term in part.terms:
            if other == name:
                sure = (np.abs(term.value) < _CERTAIN) * posterior[where]
                certain += np.bincount(owner[where], sure, likelihood.size)
    rows = certain[: len(units)] > 0.999
    if not rows.any():
        return None
    node = model.spec.nodes[name]
    what = f"whether column {node.indicates[0]} is seen" if node.indicates else f"column {name}"
    by = f"{listing(node.parents)} {_verb(node.parents, 'predicts', 'predict')}"
    count = float(units.counts[rows].sum())
    more = f" and for {count - 1:,.0f} more unit{'s' if count > 2 else ''}" if count > 1 else ""
    # An indicator is not separated by a parent that it hides: the data never show that parent.
    start, advice = "Separation", "These data are too few to estimate every term."
    if set(node.parents) & {*node.indicates, *model.spec.latents}:
        start, advice = "Boundary solution", "The model's positivity is in doubt."
    return (
        f"{start}: {by if node.parents else 'the fit predicts'} {what} with certainty in "
        f"{name_rows([units.numbers[rows].min()])}{more}, so {listing(terms)} "
        f"{_verb(terms, 'has', 'have')} no finite estimate. {advice}"
    )
