"""Read an independence, two equal conditionals, or an absent interaction."""

import itertools
import math
from dataclasses import dataclass

from symident.errors import LimitError
from symident.model import expressions as ex
from symident.model import query_text
from symident.model.event_reader import COMPOUND
from symident.model.expressions import Among, Event, Names
from symident.model.integrands import nodes_in
from symident.model.queries import MAX_CELLS, as_event
from symident.model.query_text import ParseTree
from symident.model.resolver import Resolver
from symident.model.restrictions import Events, Independent, NoInteraction, Restriction, SameLaw

_REST = "rest"


@dataclass(frozen=True)
class _Conditional:
    """P(targets | given, events)."""

    targets: Names
    given: Names
    events: Events


class RestrictionReader(Resolver):
    """Reads the statements that mean the same in any state space."""

    def _restriction(self) -> Restriction | None:
        """Return the restriction that the text is, if it is one."""
        tree = self.tree
        if tree.data == "independence":
            return self._independence()
        if tree.data == "call":
            return self._no_interaction()
        if tree.data != "relation" or tree.children[1] not in ("=", "=="):
            return None
        sides = tree.children[::2]
        return self._equal_conditionals(sides) if all(map(self._is_conditional, sides)) else None

    def _independence(self) -> Independent:
        left, right, *given = (terms.children for terms in self.tree.children)
        bare, events = self._bar(given[0] if given else [])
        sides = self._distinct([left, right, bare], events)
        for side, terms in zip(sides, (left, right), strict=False):
            if not side:
                raise self.error("No node is left for `rest` to stand for.", terms[0])
        context = _as_one(events)
        if context is None:
            message = "An independence holds in one context. Give a statement for each."
            raise self.error(message, self.tree.children[2])
        return Independent(sides[0], sides[1], sides[2], context, self.syntax.typed)

    def _no_interaction(self) -> Restriction:
        terms, given, do = query_text.parts_of(self.tree)
        if do:
            raise self.error("An interaction is in the law as it is, with no do( ).", do[0])
        among, rest = self._distinct([terms, given], ((),))
        if len(among) < 2:
            raise self.error("An interaction is among two nodes or more.", self.tree)
        if len(among) == 2:
            return Independent(among[:1], among[1:], rest, text=self.syntax.typed)
        return NoInteraction(among, rest, self.syntax.typed)

    def _is_conditional(self, tree: ParseTree) -> bool:
        """Say whether this is a whole conditional law, as P(R_Y=1 | Y) is for a binary R_Y."""
        if tree.data != "call" or query_text.head(tree).lower() not in ("p", "pr"):
            return False
        targets, _, do = query_text.parts_of(tree)
        if all(term.data == "name" for term in targets):
            return not do
        sides = [side for side in self.tree.children[::2] if side.data == "call"]
        conditions = (term for side in sides for term in query_text.parts_of(side)[1])
        if do or len(targets) > 1 or not any(term.data == "name" for term in conditions):
            return False
        written = {self.word(side.children[1]).replace(" ", "") for side in sides}
        if len(written) > 1 or targets[0].data != "relation":
            return False
        event = self._comparison(targets[0])
        is_half = isinstance(event, Among) and len(event.levels) == 1
        return is_half and all(self.spec.level_count(n) == 2 for n in nodes_in(event))

    def _equal_conditionals(self, sides: list[ParseTree]) -> Restriction | None:
        first, second = map(self._conditional, sides)
        if first.targets != second.targets:
            return None
        if first.given == second.given:
            text = self.syntax.typed
            return SameLaw(first.targets, first.given, first.events, second.events, text)
        fewer, more = sorted((first.given, second.given), key=len)
        context = _as_one(first.events)
        if not set(fewer) < set(more) or first.events != second.events or context is None:
            return None
        idle = tuple(name for name in more if name not in fewer)
        return Independent(first.targets, idle, fewer, context, self.syntax.typed)

    def _conditional(self, tree: ParseTree) -> _Conditional:
        targets, given, _ = query_text.parts_of(tree)
        named = [self._sides(term)[0] if term.data == "relation" else term for term in targets]
        bare, events = self._bar(given)
        ordered = self._distinct([named, bare], events)
        if not ordered[0]:
            raise self.error("No node is left for `rest` to stand for.", targets[0])
        return _Conditional(ordered[0], ordered[1], events)

    def _distinct(self, lists: list[list[ParseTree]], events: Events) -> list[Names]:
        """Return the nodes of each list in the model's order, with `rest` spelled out."""
        spec, taken = self.spec, {name for event in events for name, _ in event}
        named: list[list[str]] = [[] for _ in lists]
        with_rest = None
        for names, terms in zip(named, lists, strict=True):
            for term in terms:
                is_rest = self.word(term) == _REST and _REST not in spec.nodes
                if is_rest and with_rest is None:
                    with_rest = names
                    continue
                if is_rest or self._node(term) in taken:
                    raise self.error(f"{self.word(term)} is named twice. Keep one.", term)
                names.append(self._node(term))
                taken.add(names[-1])
        if with_rest is not None:
            with_rest += (name for name in spec.variables + spec.indicators if name not in taken)
        return list(map(spec.ordered, named))

    def _bar(self, terms: list[ParseTree]) -> tuple[list[ParseTree], Events]:
        """Split what follows a bar into the bare nodes, and the event that the others make."""
        held = [term for term in terms if term.data in ("relation", *COMPOUND)]
        events = self._all_of(held)
        if not any(self._can_happen({n: set(k) for n, k in event}) for event in events):
            raise self._impossible(held[0])
        return [term for term in terms if not any(term is each for each in held)], events

    def _all_of(self, terms: list[ParseTree]) -> Events:
        events: Events = ((),)
        for term in terms:
            pairs = itertools.product(events, self._events(term))
            events = tuple(both for pair in pairs if (both := _meet(*pair)) is not None)
            _check_count(len(events))
        return events

    def _events(self, tree: ParseTree) -> Events:
        if tree.data == "case":
            return self._all_of(tree.children)
        if tree.data == "union":
            return self._disjoint([event for part in tree.children for event in self._events(part)])
        comparison = self._comparison(tree) if tree.data == "relation" else None
        if not isinstance(comparison, Among):
            raise self.error(
                "Here a condition sets a node that has levels, as in R_Y=0. Declare this one's "
                "levels, or name it alone, for all of its values.",
                tree,
            )
        return (((comparison.node, comparison.levels),),)

    def _disjoint(self, events: list[Event]) -> Events:
        """Return a union as it is, or cell by cell if its parts overlap."""
        if all(_meet(*pair) is None for pair in itertools.combinations(events, 2)):
            return tuple(events)
        names = sorted({name for event in events for name, _ in event})
        _check_count(math.prod(map(self.spec.level_count, names)))
        grid = ex.grid({name: range(self.spec.level_count(name)) for name in names})
        cells = (tuple((name, (k,)) for name, k in cell.items()) for cell in grid)
        return tuple(cell for cell in cells if any(_meet(cell, each) for each in events))


def _meet(first: Event, second: Event) -> Event | None:
    """Return the event that both happen, unless they exclude each other."""
    allowed = {name: set(levels) for name, levels in first}
    for name, levels in second:
        allowed[name] = allowed.get(name, set(levels)).intersection(levels)
    return as_event(allowed) if all(allowed.values()) else None


def _as_one(events: Events) -> Event | None:
    """Return a disjoint union as one event, if it is one."""
    allowed: dict[str, set[int]] = {}
    for name, levels in itertools.chain(*events):
        allowed.setdefault(name, set()).update(levels)
    size = sum(math.prod(len(levels) for _, levels in event) for event in events)
    is_box = all(len(event) == len(allowed) for event in events)
    return as_event(allowed) if is_box and size == math.prod(map(len, allowed.values())) else None


def _check_count(count: int) -> None:
    if count > MAX_CELLS:
        raise LimitError(f"A condition may join at most {MAX_CELLS:,} cases.")
