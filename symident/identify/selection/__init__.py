"""What the selection of seen units does: the class of the mechanism, and complete cases."""

from dataclasses import replace

from symident.identify.selection import complete_cases, mechanism
from symident.identify.selection.restrictions import Restrictions
from symident.model.queries import Query
from symident.model.spec import Spec
from symident.results import Result


def answer(spec: Spec, query: Query, result: Result) -> Result:
    """Return the result with both answers. A model with no indicator gets neither."""
    if not spec.indicators:
        return result
    restrictions = Restrictions(spec)
    return replace(
        result,
        mechanism=mechanism.classify(restrictions),
        complete_cases=complete_cases.give(restrictions, query),
    )


def is_at_random(spec: Spec) -> bool:
    """Say whether every law of the model was shown to be missing at random, in Rubin's sense."""
    return mechanism.proved_class(Restrictions(spec)) is not None
