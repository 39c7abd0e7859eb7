"""Check the steps that go one pattern at a time: borrowed laws, and Rubin's MAR.

A pattern gives a level to each of some nodes that are always seen. An event is the set of the
patterns in it that can occur.
"""

from collections.abc import Collection, Iterable, Iterator
from functools import cache

from symident import budget
from symident.certificates.steps import Borrowing, ByPattern
from symident.checker.findings import WrongError
from symident.checker.graph.statements import Statements, as_context
from symident.checker.graph.zeros import Zeros
from symident.errors import UnsettledError
from symident.model.expressions import Names, Pins
from symident.model.restrictions import Events, Independent, SameLaw
from symident.model.shorthands import MAX_PATTERNS

Patterns = frozenset[int]


class PatternLedger:
    """The patterns of some switches, and the variables whose law is to hand in each event."""

    def __init__(self, statements: Statements, switches: Names) -> None:
        self.statements, self.spec, self.switches = statements, statements.spec, switches
        spec = self.spec
        self.patterns: list[dict[str, int]] = [{}]
        for name in switches:
            levels = range(spec.level_count(name))
            longer = (pattern | {name: k} for pattern in self.patterns for k in reversed(levels))
            self.patterns = [*filter(spec.possible, longer)]
            if len(self.patterns) > MAX_PATTERNS:
                raise UnsettledError("there are too many patterns to list.")
        self._every = frozenset(range(len(self.patterns)))
        self._at_levels = cache(self._listed)
        self._zeros = Zeros(spec)
        self._found: dict[Patterns, list[set[str]]] = {}
        self._equalities: dict[frozenset[Patterns], list[SameLaw]] = {}
        for equality in statements.equalities:
            for sides in self._sides(equality):
                self._equalities.setdefault(sides, []).append(equality)

    def check(self, step: ByPattern) -> None:
        """Test each borrowing in turn, and that together they give the step's law."""
        for borrowing in step.borrowings:
            budget.check()
            self._borrow(borrowing)
        variables = [name for name in step.nodes if name not in self.switches]
        asked = [name for name in step.nodes if name in self.switches]
        cells: dict[tuple[int, ...], set[int]] = {}
        for k in self._where(step.at):
            cells.setdefault(tuple(self.patterns[k][name] for name in asked), set()).add(k)
        if not all(self._has(variables, frozenset(cell)) for cell in cells.values()):
            raise WrongError("the borrowed laws leave out a pattern.")

    def is_at_random(self, variables: Names) -> bool:
        """Say whether in each pattern, what is hidden has the law that it has in all of them."""
        for k, pattern in enumerate(self.patterns):
            shown = tuple(name for name in variables if k in self.showing([name]))
            hidden = tuple(name for name in variables if name not in shown)
            if hidden and not self._is_same(Borrowing(hidden, shown, (*pattern.items(),), ((),))):
                return False
        return True

    def _borrow(self, borrowing: Borrowing) -> None:
        nodes = borrowing.targets + borrowing.given
        if len(set(self.spec.variables).difference(self.switches).intersection(nodes)) < len(nodes):
            raise WrongError("a borrowed law names a node twice, or one that cannot stand there.")
        event, donors = self._where(borrowing.at), [*map(self._where, borrowing.donors)]
        union = Patterns().union(*donors)
        if len(union) < sum(map(len, donors)) or not borrowing.targets:
            raise WrongError("a borrowed law is about no node, or counts a pattern twice.")
        if not self._is_same(borrowing):
            raise WrongError("a law is borrowed from patterns in which it may be different.")
        if not self._has(borrowing.given, event) or not all(self._has(nodes, x) for x in donors):
            raise WrongError("a borrowed law uses something that is neither seen nor found.")
        if not any(self._zeros.allow(self.patterns[k], borrowing.given) for k in union):
            raise UnsettledError("a law is borrowed from patterns that may be empty in a stratum.")
        self._found.setdefault(event, []).append(set(nodes))

    def _is_same(self, borrowing: Borrowing) -> bool:
        """Say whether the model makes the targets' law the same in the event and its donors."""
        targets, given = set(borrowing.targets), set(borrowing.given)
        donors = Patterns().union(*map(self._where, borrowing.donors))
        for stated in self._equalities.get(frozenset([self._where(borrowing.at), donors]), ()):
            least = set(stated.given).difference(self.switches)
            if targets <= set(stated.targets) and least <= given <= least.union(stated.targets):
                return True
        if len(borrowing.donors) != 1:
            return False
        first, second = set(borrowing.at), set(borrowing.donors[0])
        apart = tuple(dict(first ^ second))
        claim = Independent(borrowing.targets, apart, borrowing.given, as_context(first & second))
        return self.statements.give(claim)

    def _has(self, variables: Collection[str], event: Patterns) -> bool:
        """Say whether an event falls into disjoint parts, in each of which a law is to hand."""

        def is_found(part: Patterns) -> bool:
            return any(nodes.issuperset(variables) for nodes in self._found.get(part, ()))

        seen = self.showing(variables)
        if event <= seen or is_found(event):
            return True
        inside = [part for part in self._found if part <= event and not part <= seen]
        for part in sorted(inside, key=lambda part: (-len(part), sorted(part, reverse=True))):
            if part <= event and is_found(part):
                event -= part
        return event <= seen

    def _sides(self, equality: SameLaw) -> Iterator[frozenset[Patterns]]:
        """Yield the two events of an equality, at each level of the switches that it is given."""
        named = set(equality.held)
        if named <= set(self.switches):
            first, second = self.among(equality.first), self.among(equality.second)
            strata = [name for name in equality.given if name in self.switches]
            cells = {tuple((n, self.patterns[k][n]) for n in strata) for k in first if strata}
            for stratum in map(self._where, cells or [()]):
                yield frozenset([first & stratum, second & stratum])

    def showing(self, variables: Iterable[str]) -> Patterns:
        gates = {self.spec.indicator_of[v] for v in variables if v in self.spec.indicator_of}
        if not gates <= set(self.switches):
            return Patterns()
        return self._where(tuple(self.spec.indicator_levels(gates).items()))

    def _where(self, pins: Pins) -> Patterns:
        if len(dict(pins).keys() & self.switches) < len(pins):
            raise WrongError("a pattern holds a node twice, or one that is no switch.")
        return self.among((as_context(pins),))

    def among(self, events: Events) -> Patterns:
        parts = [[self._at_levels(*item) for item in event] or [self._every] for event in events]
        return Patterns().union(*(Patterns.intersection(*each) for each in parts))

    def _listed(self, name: str, levels: tuple[int, ...]) -> Patterns:
        return frozenset(k for k, pattern in enumerate(self.patterns) if pattern[name] in levels)
