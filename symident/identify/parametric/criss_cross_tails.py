"""The words for the argument by which normal tails identify a criss-cross.

It is proved in docs/lemmas/normal-tails.md.
"""

from symident.checker.families.criss_cross import by_tails
from symident.law.closed_form.joint import ClosedFormLaw


def argument(joint: ClosedFormLaw) -> str | None:
    """Return the argument in words if it applies. It then holds within levels of any covariates."""
    spec = joint.spec
    if (roles := by_tails(spec)) is None:
        return None
    x, y = roles
    first, second = spec.indicator_of[x], spec.indicator_of[y]
    return (
        f"the target law is the one normal model whose density of {y} lies within constant "
        f"factors of P({y}, {first}=1) + P({y}, {first}=0, {second}=1), since {x} "
        "has finite support"
    )


CAUTION = (
    "This rests on the tails: two different normal densities have an unbounded ratio. It needs the "
    "normal form to be exact, and promises no useful precision."
)
