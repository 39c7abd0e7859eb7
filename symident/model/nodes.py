"""One node of a model: its role, its parents, its state space and the zeros of its kernel."""

from dataclasses import dataclass
from fractions import Fraction
from functools import cached_property
from typing import Literal, NamedTuple

from symident.errors import InputError
from symident.model.names import listing, number_in, quoted
from symident.model.possibility import Zero


class Forcing(NamedTuple):
    """Structural zeros of a node's kernel: where `parent` is at `when`, it is surely at `level`."""

    parent: str
    when: int
    level: int


@dataclass(frozen=True)
class Node:
    """A variable, a latent or a response indicator."""

    name: str
    role: Literal["variable", "latent", "indicator"]
    parents: tuple[str, ...]
    levels: tuple[str, ...] = ()
    """Empty when the node's state space is not declared, or is continuous."""
    continuous: bool = False
    indicates: tuple[str, ...] = ()
    """The variables that an indicator speaks for."""
    seen: int = 1
    """The level of an indicator at which its variables are seen."""
    family: str = ""
    """The node's distribution family as it was written, if it has one."""
    dimension: int = 0
    """The number of components of a vector; 0 for a scalar."""
    is_number: bool = False
    """Whether its family makes it one number in a regression, though it has levels."""
    is_stand_in: bool = False
    """Whether its levels are some values of an open state space. A query may name others."""
    is_ambiguous: bool = False
    """Whether those stand for intervals inside which a comparison of the question would change."""
    forced: tuple[Forcing, ...] = ()
    """Where its parents leave it no choice. Its table or its family holds in the other rows."""
    is_edge: bool = False
    """Whether it is the latent that an edge <-> stands for."""
    zeros: tuple[Zero, ...] = ()
    """Other entries that are 0, by its family, the mechanism or a known statement."""
    stated_zeros: tuple[tuple[str, Zero], ...] = ()
    """Those of the `zeros` that a known statement gives, each with its text."""
    is_cut_off: bool = False
    """Whether its family makes some event certain at some values of a parent with no levels."""
    has_open_function: bool = False
    """Whether its family has an unknown function of a parent with no levels."""
    copies: tuple[str, ...] = ()
    """The parents that act only through their seen copies. Their indicators are parents too."""
    undrawn: tuple[str, ...] = ()
    """The parents that come from a group, a copy, an undirected edge or the mechanism."""

    @property
    def drawn(self) -> tuple[str, ...]:
        """The parents that have an arrow to it in the graph as it is written."""
        return tuple(parent for parent in self.parents if parent not in self.undrawn)

    @cached_property
    def every_zero(self) -> tuple[Zero, ...]:
        """Its `zeros`, and those by which it is `forced`."""
        return self.zeros + tuple(
            Zero(((parent, when),), other)
            for parent, when, level in self.forced
            for other in range(len(self.levels))
            if other != level
        )

    @cached_property
    def numbers(self) -> tuple[Fraction, ...]:
        """The number that each label spells. Empty unless all spell different numbers."""
        spelled = tuple(x for x in map(number_in, self.levels) if x is not None)
        return spelled if len(set(spelled)) == len(self.levels) else ()

    @cached_property
    def values(self) -> tuple[Fraction, ...]:
        """What each level counts as in a mean or a formula.

        Numbers are their own values, and words count 0, 1, 2 in order. Words beside numbers count
        so too, but only if that gives each number its own value, as in ["0", "1", "2 or more"].
        """
        if self.numbers:
            return self.numbers
        if any(number_in(label) not in (None, k) for k, label in enumerate(self.levels)):
            raise InputError(
                f"{self.name} has no value in arithmetic, because its levels "
                f"({listing(self.levels)}) are neither all words nor all different numbers. Say "
                f"what each level counts as with comparisons, such as "
                f"({quoted(self.name)} == {quoted(self.levels[-1])}), which is 1 or 0."
            )
        return tuple(map(Fraction, range(len(self.levels))))

    @property
    def components(self) -> list[str]:
        """The names of a vector's components. A scalar has one, its own name."""
        return [f"{self.name}[{k + 1}]" for k in range(self.dimension)] or [self.name]

    def level_named(self, label: str) -> int | None:
        """Return the position of a label. A number may be spelled in any way: 1.0 names 1."""
        if label in self.levels:
            return self.levels.index(label)
        number = number_in(label)
        return self.numbers.index(number) if number in self.numbers else None


def numbered(count: int) -> tuple[str, ...]:
    """Return the labels of a variable that is declared by its number of levels."""
    return tuple(map(str, range(count)))
