"""Check that inequalities pick the labels of latent classes (docs/lemmas/ordered-labels.md).

A Groebner basis shows that each complex solution gives the query and the slacks of the inequalities
the values that some relabelling does. Each relabelling must then keep the query, or have weights
under which the slacks of the two laws cannot all be positive.
"""

from fractions import Fraction

from symident.algebra.rings import Residues
from symident.certificates.algebra import OrderedLabels, Relabelling
from symident.checker.findings import Basis, WrongError, together
from symident.checker.tables import groebner
from symident.checker.tables.labels import relabelled
from symident.checker.tables.law import Law
from symident.checker.tables.sampling import Sampler
from symident.errors import UnsettledError
from symident.model.relabellings import slacks
from symident.numerics.arrays import Bools

_MOST_RELABELLINGS = 23


def check(model: Sampler, found: Bools, step: OrderedLabels) -> Basis:
    """The entries that are `found` must be so with no arbitrary value."""
    if len(step.others) > _MOST_RELABELLINGS or model.query.law:
        raise UnsettledError("there are too many relabellings, or the query is a whole law.")
    bases = [_dismiss(model, other) for other in step.others]
    labels = [dict(other.labels) for other in step.others]
    bases.append(groebner.check(model, found, in_ratios=False, up_to=labels))
    return together(bases, bases[-1].how)


def _dismiss(model: Sampler, other: Relabelling) -> Basis:
    """Require that a relabelling keeps the query, or always breaks an inequality."""
    sides, parts = slacks(model.question.knowledge), model.query.parts
    weights = (*other.first, *other.second, other.constant)
    is_formed = len(other.first) == len(other.second) == len(sides) and min(weights) >= 0
    if any(weights) and not (is_formed and (any(other.first) or other.constant)):
        raise WrongError("the weights of the inequalities are negative, or do not match them.")

    def test(law: Law, ring: Residues) -> bool:
        image = relabelled(law, dict(other.labels))
        if not any(weights):
            return all(law.value(part) == image.value(part) for part in parts)
        values = [*map(law.value, sides), *map(image.value, sides), 1]
        terms = (ring.number(Fraction(w)) * x for w, x in zip(weights, values, strict=True))
        return bool(sum(terms) % ring.prime == 0)

    fault = "a relabelling changes the query, and was not shown to break an inequality."
    rows = 2 + max(weights).bit_length()
    return model.confirm(test, rows, [*parts, *sides], fault, "ordered-labels")
