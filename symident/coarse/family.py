"""A parametric model: each state's probability as an expression in parameters with ranges.

Weak car rewards a smaller support, so it matters whether the ends of a range belong to the model.
"[0, 1]" holds its ends and "(0, 1)" does not. Values that make a probability negative are outside
the model.
"""

import re
from collections.abc import Mapping
from fractions import Fraction
from functools import lru_cache
from typing import Any

import numpy as np
import sympy

from symident.coarse.space import Amount, Space, States, errors_in, exact
from symident.coarse.strata import Stratum
from symident.coarse.zeros import Range, approximate, simplified
from symident.errors import InputError, LimitError, did_you_mean
from symident.model.arguments import Reader
from symident.model.declarations import read_interval
from symident.model.functions import symbol
from symident.model.names import clean

MAX_STATES = 512
MAX_PARAMETERS = 60

_RANGE = re.compile(r"([\[(])([^,;]+[,;][^,;]+)([\])])")

_Pairs = tuple[tuple[str, str], ...]


class Family:
    """The laws of a parametric model.

    Parameters
    ----------
    law : mapping
        For each state, its probability as an expression.
    parameters : mapping
        For each parameter, its range: "[0, 1]" with its ends, or "(0, inf)" without.
    states : iterable, optional
        By default, the keys of `law`.

    Attributes
    ----------
    states : tuple of str
        The names of the states, in order.

    Examples
    --------
    >>> Family({"AA": "q^2", "Aa": "2*q*(1-q)", "aa": "(1-q)^2"}, {"q": "[0, 1]"}).law({"q": "1/3"})
    {'AA': Fraction(1, 9), 'Aa': Fraction(4, 9), 'aa': Fraction(4, 9)}
    """

    def __init__(
        self, law: Mapping[Any, Amount], parameters: Mapping[str, str], states: States | None = None
    ) -> None:
        if not isinstance(law, Mapping) or not isinstance(parameters, Mapping):
            raise InputError("A model needs a table of expressions and a table of ranges.")
        self.space = states if isinstance(states, Space) else Space(states or law)
        self.states = self.space.states
        if len(self.space) > MAX_STATES or len(parameters) > MAX_PARAMETERS:
            raise LimitError(
                f"A parametric model may have at most {MAX_STATES} states and {MAX_PARAMETERS} "
                "parameters."
            )
        texts = self.space.by_position(law, "The model")
        if missing := [state for w, state in enumerate(self.states) if w not in texts]:
            raise InputError(f"The model gives no probability for the state {missing[0]}.")
        self.expressions = {state: str(texts[w]) for w, state in enumerate(self.states)}
        self.parameters = {clean(name): text for name, text in parameters.items()}
        """The range of each parameter, as it was written."""
        ranges = {symbol(name): _read_range(name, text) for name, text in self.parameters.items()}
        laws = [self._read(state, text) for state, text in self.expressions.items()]
        used = set().union(*(p.free_symbols for p in laws))
        if unused := [x for x in ranges if x not in used]:
            raise InputError(f"No probability of the model depends on the parameter {unused[0]}.")
        self.whole = Stratum(ranges, {x: x for x in ranges}, laws, {})
        self._check()

    def law(self, values: Mapping[str, Amount]) -> dict[str, Fraction | float]:
        """Return the law at a point.

        Parameters
        ----------
        values : mapping
            A number for each parameter.

        Returns
        -------
        dict
            The probability of each state: a fraction where it is rational, and else a float.
        """
        if values.keys() != self.parameters.keys():
            raise InputError(f"Give a value for each of {', '.join(self.parameters)}.")
        point = self.whole.within({symbol(k): sympy.Rational(exact(v)) for k, v in values.items()})
        if point is None:
            raise InputError("These values are outside the model.")
        numbers = [Fraction(p.p, p.q) if p.is_Rational else approximate(p) for p in point.law]
        return dict(zip(self.states, numbers, strict=True))

    def __reduce__(self) -> tuple[object, ...]:
        return _rebuild, (tuple(self.expressions.items()), tuple(self.parameters.items()))

    def __repr__(self) -> str:
        return f"<coarse.Family: {len(self.space)} states, {', '.join(self.parameters)}>"

    def _read(self, state: str, text: str) -> sympy.Expr:
        with errors_in(f"In the probability of {state}"):
            reader = Reader(text, {})
            value = reader.value(reader.tree)
            for name, tree in reader.parameters.items():
                if name not in self.parameters:
                    hint = did_you_mean(name, self.parameters) or (
                        f' Give its range under [parameters], as in {name} = "[0, 1]".'
                    )
                    raise reader.error(f"{name} is not a parameter.{hint}", tree)
        return simplified(value)

    def _check(self) -> None:
        points, values = self.whole.samples
        totals = values[:200, : len(self.space)].sum(axis=1)  # The last are at extreme scales.
        wrong = np.abs(totals - 1) > 1e-7
        if wrong.any():
            k = wrong.argmax()
            values_at = zip(self.parameters, points[k], strict=True)
            at = ", ".join(f"{name} = {x:.3g}" for name, x in values_at)
            where = f" at {at}" if at else ""
            raise InputError(f"The model's probabilities sum to {totals[k]:.8g}, not 1{where}.")
        if not len(points):
            raise InputError(
                "No values of the parameters were found that make every probability a number "
                "from 0 to 1. Check the expressions and the ranges."
            )


@lru_cache(maxsize=4)
def _rebuild(law: _Pairs, ranges: _Pairs) -> Family:
    """Read a model once in each worker."""
    return Family(dict(law), dict(ranges))


def _read_range(name: str, text: object) -> Range:
    match = _RANGE.fullmatch(text.strip()) if isinstance(text, str) else None
    if not match:
        raise InputError(
            f'Write the range of {name} in quotes: "[0, 1]" with its ends, or "(0, inf)" without.'
        )
    low, high = read_interval(name, f"({match[2]})")
    if any(end.is_finite and abs(end) > 10**100 for end in (low, high)):
        raise LimitError(f"The range of {name} must end within 1e100, or at inf.")
    closed = [end for end, mark in ((low, match[1]), (high, match[3])) if mark in "[]"]
    return Range(low, high, tuple(end for end in closed if end.is_finite))
