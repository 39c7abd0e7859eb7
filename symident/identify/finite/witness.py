"""Turn two candidate laws into a counterexample, if the verifier accepts them."""

from symident.algebra.fields import Algebraic
from symident.algebra.rings import Array
from symident.law.tensor.evidence import EvidenceMap
from symident.model.queries import Query
from symident.results import Counterexample
from symident.verifier import laws, pairs
from symident.verifier.laws import ExactLaw, WrongError


def certify(
    evidence: EvidenceMap, query: Query, first: Array, second: Array, special: bool = False
) -> Counterexample | None:
    layout = evidence.layout
    a, b = ExactLaw(layout, first), ExactLaw(layout, second)
    exact = not isinstance(second[0], Algebraic)
    try:
        a.require_valid("first")
        b.require_valid("second")
        differing = pairs.differences(a, b, query)
        if not differing:
            return None
        pairs.require_same_evidence(a, b, evidence.knowledge)
    except WrongError:
        return None
    entries = b.entries()
    return Counterexample(
        exact=exact,
        first={name: laws.written(value) for name, value in a.entries().items()},
        second={name: laws.written(value) for name, value in entries.items()},
        values={
            label: [pairs.value_of(law, expr) for law in (a, b)]
            for label, expr in differing.items()
        },
        observed=pairs.observed_law(a),
        special=special,
        algebraic=None if exact else laws.write_algebraic(entries),
    )
