"""The bounded-ratio argument, by which the tails of a normal law identify a criss-cross.

Take Y -> R_X -> R_Y <- X. The observed law gives p(x | y), f = p(y) P(R_X=1 | y), and
g = (p(y) - f) h(y), where h(y) is the mean over x of P(R_Y=1 | x, R_X=0). So p(y) = f + g / h. If X
has finite support, h lies between two positive constants, and so the ratio of any two densities of
Y that fit the data is bounded away from 0 and infinity. As p(x | y) is shared, that is the ratio of
the joint densities too. If Y is normal, marginally or given X, such a ratio is constant, and so 1.
"""

from symident.law.closed_form.joint import ClosedFormLaw


def argument(joint: ClosedFormLaw) -> str | None:
    """Return the argument in words if it applies. It then holds within levels of any covariates."""
    spec = joint.spec
    if len(spec.indicator_of) != 2 or len(spec.indicators) != 2 or spec.latents or spec.with_zeros:
        return None
    covariates = set(spec.variables) - set(spec.indicator_of)
    if any(set(joint.parents[name]) - covariates for name in covariates):
        return None
    for x, y in (list(spec.indicator_of), list(spec.indicator_of)[::-1]):
        first, second = spec.indicator_of[x], spec.indicator_of[y]
        law = spec.distributions.get(y)
        others = (set(joint.parents[first]) - {y}) | (set(joint.parents[second]) - {x, first})
        if joint.is_finite(x) and law and law.normal and others <= covariates:
            return (
                f"the target law is the one normal model whose density of {y} lies within constant "
                f"factors of P({y}, {first}=1) + P({y}, {first}=0, {second}=1), since {x} "
                "has finite support"
            )
    return None


CAUTION = (
    "This rests on the tails: two different normal densities have an unbounded ratio. It needs the "
    "normal form to be exact, and promises no useful precision."
)
