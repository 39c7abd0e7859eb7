"""Find the law of some variables one pattern at a time, from equal laws and independences.

If what a pattern hides has, given what it shows, the law that it has in other patterns, then the
pattern borrows that law from them (docs/lemmas/borrowing.md). The search works back from the law
that is wanted. It borrows by a stated equality or by an independence, or else splits the patterns
by one more switch. Pattern graphs, the restrictions for dropout, and the permutation model of
Robins (1997) all come out this way.
"""

import itertools
from collections.abc import Iterator, Sequence

from symident import budget
from symident.certificates.steps import Borrowing
from symident.formula.patterns import PatternSpace
from symident.graphical.deductions import Deducer, Proof
from symident.graphical.hazards import Hazards
from symident.model.expressions import Names, Pins, grid
from symident.model.restrictions import Restriction, SameLaw

_MOST_TRIES = 1_500
"""The most laws that a search by independences may try for."""
_TRIES_FOR_EACH = 20
"""How many more each stated equality allows."""

Option = tuple[Borrowing, Proof]


class Borrower:
    """The laws that are found in the patterns of one set of switches."""

    def __init__(
        self,
        space: PatternSpace,
        restrictions: Sequence[Restriction],
        deducer: Deducer,
        hazards: Hazards,
    ) -> None:
        self.space, self.spec = space, space.spec
        self._deducer, self._hazards = deducer, hazards
        self._equalities: dict[int, list[Borrowing]] = {}
        """What each set of patterns may borrow as stated. `at` is left for the search to fill."""
        for restriction in restrictions:
            if isinstance(restriction, SameLaw):
                self._take(restriction)
        self._support: dict[Borrowing, tuple[list[Borrowing], Proof]] = {}
        self._tried: set[tuple[Names, int]] = set()
        self._tries_left = 0
        self._is_thorough = False

    def is_at_random(self, variables: Names) -> Proof | None:
        """Show that in each pattern, what is hidden has the law that it has in all of them."""
        space, proof = self.space, Proof()
        for pattern in space.patterns:
            bits = space.where(pattern)
            shown = space.shown(variables, bits)
            hidden = tuple(name for name in variables if name not in shown)
            stated = (each for each, _ in self._stated(variables, pattern, bits))
            if hidden and Borrowing(hidden, shown, pattern, ((),)) not in stated:
                if (more := self._deducer.prove(hidden, space.switches, shown)) is None:
                    return None
                proof += more
        return proof

    def solve(
        self, variables: Names, goals: Sequence[Pins], thorough: bool
    ) -> tuple[list[Borrowing], Proof] | None:
        """Return what gives the law of some variables at each goal. Thorough uses independences."""
        if not (self._deducer.has_statements if thorough else self._equalities):
            return None
        self._is_thorough = thorough
        self._tries_left = _MOST_TRIES + _TRIES_FOR_EACH * sum(map(len, self._equalities.values()))
        count = -1
        while count < len(self._support):  # A law that failed may follow from one found later.
            count, self._tried = len(self._support), set()
            if all(self._reach(variables, goal) for goal in goals):
                break
        last = self._sources([(variables, goal) for goal in goals])
        if last is None:
            return None
        needed = set(last)
        for borrowing in reversed(self._support):
            if borrowing in needed:
                needed.update(self._support[borrowing][0])
        kept = [borrowing for borrowing in self._support if borrowing in needed]
        return kept, tuple(deduction for each in kept for deduction in self._support[each][1])

    def _take(self, equality: SameLaw) -> None:
        """Record a stated equality both ways, at each level of the switches that it is given."""
        spec, switches = self.spec, set(self.space.switches)
        sides = equality.first, equality.second
        named = {name for side in sides for event in side for name, _ in event}
        given = spec.ordered(name for name in equality.given if name not in switches)
        if not named <= switches or not set(spec.variables) - switches >= {*given}:
            return
        targets = tuple(name for name in equality.targets if name in spec.variables)
        strata = {n: range(spec.level_count(n)) for n in equality.given if n in switches}
        for stratum, (taking, giving) in itertools.product(grid(strata), (sides, sides[::-1])):
            cells = (stratum | cell for event in giving for cell in grid(dict(event)))
            donors = tuple(self._in_order(cell) for cell in cells if spec.possible(cell))
            bits = self.space.among(taking) & self.space.where(stratum.items())
            self._equalities.setdefault(bits, []).append(Borrowing(targets, given, (), donors))

    def _reach(self, variables: Names, at: Pins) -> bool:
        bits = self.space.where(at)
        if self.space.cover(variables, bits):
            return True
        if (variables, bits) in self._tried or not self._tries_left:
            return False
        budget.check()
        self._tried.add((variables, bits))
        self._tries_left -= 1
        options = self._stated(variables, at, bits)
        if self._is_thorough:
            options = itertools.chain(options, self._independent(variables, at, bits))
        if any(self._borrow(*option) for option in options):
            return True
        splits = itertools.islice(self._splits(at, bits), None if self._is_thorough else 1)
        return any(all(self._reach(variables, part) for part in parts) for parts in splits)

    def _borrow(self, borrowing: Borrowing, proof: Proof) -> bool:
        space, nodes = self.space, self.spec.ordered(borrowing.targets + borrowing.given)
        needs = [*((nodes, donor) for donor in borrowing.donors), (borrowing.given, borrowing.at)]
        patterns = (each for donor in borrowing.donors for each in space.listed(space.where(donor)))
        if not any(self._hazards.can_occur(dict(each), borrowing.given) for each in patterns):
            return False
        if not all(self._reach(*need) for need in needs):
            return False
        if (sources := self._sources(needs)) is None:
            return False
        if borrowing not in self._support:
            self._support[borrowing] = sources, proof
            space.add(borrowing)
        return True

    def _sources(self, needs: Sequence[tuple[Names, Pins]]) -> list[Borrowing] | None:
        covers = [self.space.cover(variables, self.space.where(at)) for variables, at in needs]
        if not all(covers):
            return None
        return [borrowing for cover in covers if cover for borrowing in cover.borrowings]

    def _stated(self, variables: Names, at: Pins, bits: int) -> Iterator[Option]:
        for stated in self._equalities.get(bits, ()):
            wanted = tuple(name for name in variables if name in stated.targets)
            shown = self.space.shown(wanted, bits)
            targets = tuple(name for name in wanted if name not in shown)
            if targets and {*wanted, *stated.given}.issuperset(variables):
                given = self.spec.ordered(stated.given + shown)
                yield Borrowing(targets, given, at, stated.donors), ()

    def _independent(self, variables: Names, at: Pins, bits: int) -> Iterator[Option]:
        """Borrow from another level of one switch, or from all its levels together."""
        space, shown = self.space, self.space.shown(variables, bits)
        for pin in reversed(at):
            name, others = pin[0], tuple(other for other in at if other != pin)
            for context in dict.fromkeys([self._shortest(others), others]):
                targets, proof = self._free_of(name, variables, shown, context)
                if not targets or space.where(context) == bits:
                    continue
                given = tuple(other for other in variables if other not in targets)
                here = self._in_order(dict([*context, pin]))
                levels = [k for k in range(self.spec.level_count(name)) if k != pin[1]]
                if name in self.spec.indicators and pin[1] == self.spec.nodes[name].seen:
                    levels = []
                for donor in [
                    *(self._in_order(dict(context) | {name: k}) for k in levels),
                    context,
                ]:
                    yield Borrowing(targets, given, here, (donor,)), proof

    def _free_of(
        self, switch: str, variables: Names, shown: Names, context: Pins
    ) -> tuple[Names, Proof]:
        """Return hidden variables that are independent of a switch, given the other variables."""

        def prove(targets: Names) -> Proof | None:
            return self._deducer.prove(targets, [switch], {*variables} - {*targets}, context)

        free = tuple(name for name in variables if name not in shown and prove((name,)) is not None)
        for targets in (free, free[:1]):
            if (proof := prove(targets)) is not None:
                return targets, proof
        return (), ()

    def _splits(self, at: Pins, bits: int) -> Iterator[list[Pins]]:
        for name in self.space.switches:
            pins = [(name, k) for k in reversed(range(self.spec.level_count(name)))]
            occurring = [pin for pin in pins if bits & self.space.where([pin])]
            if len(occurring) > 1:
                yield [self._in_order(dict([*at, pin])) for pin in occurring]

    def _shortest(self, at: Pins) -> Pins:
        """Drop the levels that follow from the others, as "seen" does from a later visit."""
        bits = self.space.where(at)
        for pin in at if self.spec.with_zeros else ():
            fewer = tuple(other for other in at if other != pin)
            at = fewer if self.space.where(fewer) == bits else at
        return at

    def _in_order(self, levels: dict[str, int]) -> Pins:
        return tuple((name, levels[name]) for name in self.spec.ordered(levels))
