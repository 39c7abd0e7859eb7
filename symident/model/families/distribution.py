"""What the package knows of one node's law, whatever its family.

A density is a list of (base, exponent) pairs, so that it and its logarithm come from one formula.
"""

import itertools
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from importlib import import_module
from types import ModuleType
from typing import Literal

import numpy as np
import sympy
from numpy.typing import NDArray
from sympy import Expr, S

from symident.model.functions import Phi, complement, expit

Floats = NDArray[np.float64]
Arguments = Mapping[str, Floats]
"""The value of each argument, in each row."""
Powers = list[tuple[Expr, Expr]]
Kind = Literal["real", "positive", "count"]
"""The values of a variable that has infinitely many."""


@dataclass(frozen=True, eq=False)
class Distribution:
    """One node's law given its parents, with expressions in their symbols and the parameters.

    All that the package knows of a family is here. No other code knows its name, or the names of
    its arguments.

    Attributes
    ----------
    powers : callable
        From the node's value, a list of components, to its density as (base, exponent) pairs.
    arguments : mapping of str to sympy.Expr
        Expressions that determine the law, and that it determines.
    mean : sequence of sympy.Expr
        The mean of each component.
    positive : mapping of str to sympy.Expr
        What must be positive, under the words for it.
    points : sequence of tuple of int
        The values that have a probability of their own, if they are finitely many. A finite
        scalar's are 0, 1, 2 and so on. A scalar that also has a `kind` may have the one point 0.
    kind : {"real", "positive", "count"}, optional
        The other values, if there are any.
    quantile : callable, optional
        From uniform numbers (a row for each component) and the arguments' values, to those others.
    normal : bool
        Whether it is the normal law with this `mean` and `variance`.
    from_normal : callable, optional
        From independent standard normals, one for each component, to a value with this law.
    shapes : sequence of sympy.Expr
        The one shape of a gamma law with this `mean`, or the two of a beta law.
    variance : sequence of sympy.Expr
        The variance, or a vector's covariances on and above the diagonal, row by row. A scalar
        that is not normal may leave it out: it then comes from the quantiles, more slowly.
    cdf : callable, optional
        The inverse of `quantile`, for a scalar. It only saves time.
    lattice : callable, optional
        For a count: from the arguments' values and a level of accuracy, to the first of the values
        that hold its mass, their span, and a step at which they stand for the rest. It only saves
        time.
    is_share : bool
        Whether a "positive" value is also below 1.
    tail_index : sympy.Expr
        The moments of a lower order exist, and no others. `mean` counts only if this is above 1.
    name : str
        The family's name as the model writes it, for prose. It is filled in when a model is read.
    build : callable, optional
        What that name meant then, since a user may define it again. It is filled in too.
    """

    powers: Callable[[Sequence[Expr]], Powers]
    arguments: Mapping[str, Expr]
    mean: Sequence[Expr]
    positive: Mapping[str, Expr] = field(default_factory=dict)
    points: Sequence[tuple[int, ...]] = ()
    kind: Kind | None = None
    quantile: Callable[[Floats, Arguments], list[Floats]] | None = None
    normal: bool = False
    from_normal: Callable[[Sequence[Expr]], list[Expr]] | None = None
    shapes: Sequence[Expr] = ()
    variance: Sequence[Expr] = ()
    cdf: Callable[[Floats, Arguments], Floats] | None = None
    lattice: Callable[[Arguments, int], tuple[Floats, Floats, Floats]] | None = None
    is_share: bool = False
    tail_index: Expr = S.Infinity
    name: str = ""
    build: Callable[..., "Distribution"] | None = None

    def mass(self, value: int | Expr) -> Expr:
        """Return the probability of one value of a scalar."""
        return sympy.Mul(*itertools.starmap(sympy.Pow, self.powers([S(value)])))

    @cached_property
    def chance(self) -> Expr | None:
        """The probability of 1 if the only other value is 0; or of not being 0, if it is mixed."""
        if self.points and self.kind:
            return complement(self.mass(0))
        if self.kind or sorted(self.points) != [(0,), (1,)]:
            return None
        rest = self.mass(0)
        return complement(rest) if isinstance(rest, expit | Phi) else self.mass(1)

    @property
    def logits(self) -> list[Expr] | None:
        """In a logistic law of a finite scalar, the log odds of each level against the first."""
        if self.kind or len(self.points[0]) > 1:
            return None
        if isinstance(self.chance, expit):
            return [self.chance.args[0]]
        odds = [self.mass(k) / self.mass(0) for k in range(1, len(self.points))]
        return [x.exp for x in odds] if all(isinstance(x, sympy.exp) for x in odds) else None

    @property
    def standard_deviation(self) -> Expr:
        """The root of a scalar's variance. Where that is a positive square, it is the base."""
        for candidate in self.positive.values():
            if candidate**2 == self.variance[0]:
                return candidate
        return sympy.sqrt(self.variance[0])

    def is_exponential_in(self, parent: Expr) -> bool:
        """Say whether a scalar's log density is A(parent) y + B(parent) + C(y) at its value y."""
        y = sympy.Dummy(positive=True)
        slope = sympy.Add(*(sympy.diff(e * sympy.log(base), y) for base, e in self.powers([y])))
        return not sympy.expand(slope.diff(y)).has(parent)

    @property
    def has_zero(self) -> bool:
        """Whether a scalar's 0 has a probability, or a density that is neither 0 nor infinite."""
        factors = [(S(base), S(power)) for base, power in self.powers([S.Zero]) if power != 0]
        return not any(base == 0 or (base * power).has(S.NaN, sympy.zoo) for base, power in factors)


def special() -> ModuleType:
    """Return scipy.special, which a check without simulation does not need."""
    return import_module("scipy.special")


def stats() -> ModuleType:
    """Return scipy.stats, which is slow to load."""
    return import_module("scipy.stats")
