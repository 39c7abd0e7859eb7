"""What the reader should know about a maximum, in sentences that hold no estimate."""

from collections.abc import Iterator, Sequence

import numpy as np

from symident.estimate.factors import FamilyFactor
from symident.estimate.maxima import Maximum
from symident.estimate.uncertainty import Reading, Uncertainty
from symident.model.names import listing

_CERTAIN = 1e-6
"""A probability this near to 1 is taken to be 1."""


def notes(
    maximum: Maximum, uncertainty: Uncertainty, own: Reading, names: Sequence[str], asked: Reading
) -> Iterator[str]:
    """`own` holds the model's parameters, and `asked` the queries, which have these names."""
    model, point = uncertainty.problem.likelihood.model, maximum.point
    if not point.converged:
        yield (
            f"The fit did not converge in {point.steps:,} steps, so these numbers are not a "
            "maximum and have no standard errors. The likelihood may rise for ever, as when a "
            "variance can fall to zero. Check the families against the data."
        )
        return
    if not maximum.is_accurate:
        yield (
            f"The integrals over {listing(uncertainty.problem.likelihood.completions.hidden)} had "
            "not settled at the finest rule, so the last digits may be wrong."
        )
    edge = [name for name, on in zip(model.names, own.at_boundary, strict=True) if on]
    edge += [name for name in _references(uncertainty) if name not in edge]
    if edge or uncertainty.walls:
        places = [f"{listing(edge)} {_verb(edge, 'is', 'are')} at the end of the range"] * bool(
            edge
        )
        places += [f"{listing(uncertainty.walls)} is at zero"] * bool(uncertainty.walls)
        yield (f"Boundary solution: {', and '.join(places)}. The model's positivity is in doubt.")
    open_ = [name for name, x in zip(model.names, own.values, strict=True) if np.isnan(x)]
    for name, factor in model.factors.items() if open_ else ():
        terms = [model.names[k] for k in model.owners[name] if model.names[k] in open_]
        can_separate = terms and isinstance(factor, FamilyFactor) and factor.kind != "real"
        if can_separate and (sentence := _separation(uncertainty, name, terms)):
            open_ = [other for other in open_ if other not in terms]
            yield sentence
    open_ += [name for name, x in zip(names, asked.values, strict=True) if np.isnan(x)]
    if open_ := list(dict.fromkeys(open_)):
        yield (
            f"These data do not determine {listing(open_)}: other values fit as well, or the best "
            "is infinite."
        )
    weak = zip([*names, *model.names], [*asked.weak, *own.weak], strict=True)
    if weakly := list(dict.fromkeys(name for name, on in weak if on)):
        yield (
            f"Weak identification: the likelihood is nearly flat in {listing(weakly)}, whose "
            f"standard {_verb(weakly, 'error is', 'errors are')} over five times what complete "
            "data would give. Normal intervals are unreliable there."
        )


def _verb(names: Sequence[str], one: str, many: str) -> str:
    return one if len(names) == 1 else many


def _references(uncertainty: Uncertainty) -> Iterator[str]:
    """Yield the entries at zero that are no parameter, being one minus two or more others."""
    model = uncertainty.problem.likelihood.model
    for table in model.tables if uncertainty.flat.size else ():
        logs = table.log_probabilities(uncertainty.point.theta)
        for row in np.flatnonzero(logs[:, table.reference] < np.log(_CERTAIN)):
            if logs[row].max() < -10 * _CERTAIN:
                cell = (*map(int, np.unravel_index(row, table.shape)), table.reference)
                yield model.layout.entry_name(table.node.name, cell)


def _separation(uncertainty: Uncertainty, name: str, terms: list[str]) -> str | None:
    """Name the rows whose value of a node the fit takes to be certain, if there are any."""
    likelihood, point = uncertainty.problem.likelihood, uncertainty.point
    model, units = likelihood.model, likelihood.units
    certain = np.zeros(len(units))
    for part in likelihood.completions.at(point.theta, point.level, slopes=False):
        posterior, owner = part.posterior[1], part.rows.units[part.rows.owner]
        for other, where, term in part.terms:
            if other == name:
                sure = (np.abs(term.value) < _CERTAIN) * posterior[where]
                certain += np.bincount(owner[where], sure, len(units))
    rows = certain > 0.999
    if not rows.any():
        return None
    node = model.spec.nodes[name]
    what = f"whether column {node.hides[0]} is seen" if node.hides else f"column {name}"
    by = f"{listing(node.parents)} {_verb(node.parents, 'predicts', 'predict')}"
    count = float(units.counts[rows].sum())
    more = f" and for {count - 1:,.0f} more unit{'s' * (count > 2)}" if count > 1 else ""
    # An indicator is not separated by a parent that it hides: the data never show that parent.
    hidden = set(node.parents) & {*node.hides, *model.spec.latents}
    start, advice = (
        ("Boundary solution", "The model's positivity is in doubt.")
        if hidden
        else ("Separation", "These data are too few to estimate every term.")
    )
    return (
        f"{start}: {by if node.parents else 'the fit predicts'} {what} with certainty in row "
        f"{units.rows[rows].min()}{more}, so {listing(terms)} {_verb(terms, 'has', 'have')} no "
        f"finite estimate. {advice}"
    )
