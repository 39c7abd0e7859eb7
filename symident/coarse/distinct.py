"""Parameter distinctness: do the permitted pairs of a law and a table form a product set?

With no assumption, or with strong car, the permitted tables do not depend on the law, so they do.
Weak car ties together the rows of every two states in the support. So it gives a product exactly
when all the laws tie the same pairs: they share one support, or each sits on a single state.
"""

import itertools
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from fractions import Fraction
from typing import TYPE_CHECKING

from symident.coarse.car import Coarsening
from symident.coarse.compatible import Assumption, Finding, check_assumption
from symident.coarse.space import Members, SetLike, Space, State
from symident.errors import InputError

if TYPE_CHECKING:
    from symident.coarse.family import Family
    from symident.coarse.strata import Stratum

Exact = tuple[Fraction, ...]


@dataclass(frozen=True)
class Distinctness(Finding):
    """Whether any law of a model may be paired with any permitted table.

    Attributes
    ----------
    holds : bool or None
        None if the supports of a parametric model could not be settled.
    reason : str
    witness : pair of Coarsening, or None
        One table with two laws of the model. It is weak car under the first only.
    """

    witness: tuple[Coarsening, Coarsening] | None = None


def distinctness(
    model: "Family | Iterable[State]",
    assumption: Assumption,
    supports: Iterable[SetLike] | None = None,
) -> Distinctness:
    """Decide parameter distinctness: whether the permitted tables are the same for every law.

    Parameters
    ----------
    model : Family or iterable
        A parametric model, or a list of states for all the laws on them.
    assumption : {"none", "weak", "strong"}
    supports : iterable of sets, optional
        With a list of states, keeps only the laws that have one of these supports.

    Examples
    --------
    >>> [distinctness(["a", "b"], name).holds for name in ("none", "weak", "strong")]
    [True, False, True]
    """
    check_assumption(assumption)
    if assumption != "weak":
        return Distinctness(True, "The permitted tables are the same for every law.")
    if not isinstance(model, Iterable):
        if supports is not None:
            raise InputError("A parametric model has its own supports.")
        return _of_family(model)
    space = Space(model)
    chosen = [tuple(range(len(space))), (0,)] if supports is None else map(space.members, supports)
    laws = [tuple(Fraction(w in s, len(s)) for w in range(len(space))) for s in chosen]
    return _compare(space, laws, Distinctness(True, "Every law ties the same rows together."))


def _of_family(family: "Family") -> Distinctness:
    from symident.coarse.strata import reachable

    whole = family.whole
    unsettled = Distinctness(None, "No two laws with different supports were found, nor ruled out.")
    ends = [
        {x: allowed.ends[k]} for k in (0, -1) for x, allowed in whole.ranges.items() if allowed.ends
    ]
    # Most models lose a state at one end of a range, or where all parameters are at their ends.
    corner = {x: end for point in ends[::-1] for x, end in point.items()}
    nearest = filter(None, map(whole.within, [corner, *ends]))
    laws = (law for s in itertools.chain([whole], nearest) for law in _laws(s))
    at_ends = _compare(family.space, laws, unsettled)
    if at_ends.holds is not None:
        return at_ends
    strata, complete = reachable(whole, ())
    if complete and all(stratum.support == whole.support for stratum in strata):
        return Distinctness(True, "Every law of the model has the same support.")
    return _compare(family.space, (law for s in strata for law in _laws(s)), unsettled)


def _laws(stratum: "Stratum") -> Iterator[Exact]:
    """Yield a law of the stratum, with exact zeros. An irrational entry is rounded."""
    support = list(stratum.support)
    for point, outputs in itertools.islice(zip(*stratum.samples, strict=True), 40):
        if outputs[support].min() < 1e-12:
            continue
        law = [Fraction(outputs[w] if w in support else 0) for w in range(len(stratum.law))]
        for _, fixed in stratum.rational_points(point, (12, 10**9)):
            if fixed.support == stratum.support:
                law = [Fraction(p.p, p.q) for p in fixed.law]
                break
        total = sum(law)
        yield tuple(p / total for p in law)
        return


def _compare(space: Space, laws: Iterable[Exact], otherwise: Distinctness) -> Distinctness:
    """Return a failure of distinctness, if two of these laws show one."""
    seen: dict[Members, Exact] = {}
    for law in laws:
        seen.setdefault(tuple(w for w, p in enumerate(law) if p), law)
        for narrow, wide in itertools.permutations(seen, 2):
            dropped = sorted(set(wide) - set(narrow))
            if len(wide) > 1 and dropped:
                u, v = dropped[0], next(w for w in wide if w != dropped[0])
                pair = (min(u, v), max(u, v))
                first, second = (
                    Coarsening.of(space, seen[s], {pair: {u: Fraction(1)}}) for s in (narrow, wide)
                )
                reason = (
                    f"The table that records {space.states[u]} as {space.show(pair)}, and "
                    f"every other state as itself, is weak car on the support "
                    f"{space.show(narrow)} but not on {space.show(wide)}."
                )
                return Distinctness(False, reason, (first, second))
    return otherwise
