"""The findings of `bounds` on one number, and on the observed law that they rest on."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Literal

from symident import serialize
from symident.serialize import Json

Pair = tuple[float, float]


@dataclass(frozen=True)
class Range:
    """What is known of the values that one number takes over the laws that fit.

    Attributes
    ----------
    query : str
        The number, such as "P(Y=1)".
    lower, upper : float
        The outer range: no law that fits lies outside it. An end may be infinite.
    attained : pair of float, or None
        The least and greatest values at the laws found, or None if none gives the number a value.
    proved : pair of float
        The outer range that rests on no floating-point result. It is wider only where a formula
        or SCIP gave the end.
    closed : bool
        Whether the outer and the attained range agree within the tolerance.
    method : {"linear program", "branch and bound", "formula", "SCIP"}
    laws : tuple of mappings
        The table entries of the two laws that attain the ends.
    curve : tuple of pairs
        Values of the sensitivity parameter, each with the `Range` that is left at that value.
    interval : pair of float, or None
        A 95% confidence interval for the number. If it is None, a note says why.
    """

    query: str
    lower: float
    upper: float
    attained: Pair | None
    proved: Pair
    closed: bool
    method: str
    laws: tuple[Mapping[str, float], ...] = field(default=(), repr=False)
    curve: tuple[tuple[float, "Range"], ...] = field(default=(), repr=False)
    interval: Pair | None = None

    def to_dict(self) -> dict[str, Json]:
        """Return the ends, and how they were found. An infinite end is None."""
        keys = ("lower", "upper", "attained", "proved", "closed", "method")
        return dict(serialize.to_finite({key: getattr(self, key) for key in keys}))


@dataclass(frozen=True)
class ObservedLaw:
    """How the observed law behind the ranges stands to the counts.

    Attributes
    ----------
    kind : {"exact", "maximum-likelihood"}
        Whether it is the counts' own shares, or the model's fit to them.
    tolerance : float
        The outer range covers every observed law whose cells are this close to it.
    misfit_proved : bool
        Whether it was proved that no law fits the counts exactly.
    deviance : float
    largest_change : float
        The most that a cell's probability differs from its share of the counts.
    on_boundary : bool
        Whether the fit has a probability of 0 or 1, or meets an inequality with equality.
    starts : int
        The number of starts from which the likelihood was maximised.
    in_model : bool
        False if no law of the model was found that gives this law. It then fits a wider model:
        one with only the independences that the latents leave, or one that lets an equation hold
        as 0 = 0.
    may_be_refuted : bool
        Whether that counts against the model. It does not if sampling error, or too few states for
        a latent, can explain it.
    """

    kind: Literal["exact", "maximum-likelihood"]
    tolerance: float
    misfit_proved: bool = False
    deviance: float = 0.0
    largest_change: float = 0.0
    on_boundary: bool = False
    starts: int = 0
    in_model: bool = True
    may_be_refuted: bool = False


@dataclass(frozen=True)
class BoundsRecord:
    """The fields of `Bounds`, which explains each."""

    ranges: tuple[Range, ...]
    observed_law: ObservedLaw | None
    against: str | None = None
    timed_out: bool = False
    notes: tuple[str, ...] = ()
