"""A derivation's lines, multiplied out into one sum of a product of laws that the rows show."""

import itertools
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

import sympy

from symident.certificates import terms
from symident.certificates.steps import Conditional, Identity, Step
from symident.checker.graph.samples import SampleLedger
from symident.errors import UnjustifiedError
from symident.graphical import kernels
from symident.model import independence
from symident.model.expressions import Apply, Expr, Names, Sum, Term
from symident.model.names import probability, quoted
from symident.model.question import Question
from symident.model.spec import SampleDesign, Spec


class Slot(NamedTuple):
    """A node in a formula: held at a value or the position of a level, or else ranging.

    Two sums over one node, as in the front door, range over different copies.
    """

    node: str
    copy: int = 0
    value: float | None = None


Slots = tuple[Slot, ...]


def ranging(slots: Iterable[Slot]) -> Slots:
    return tuple(slot for slot in slots if slot.value is None)


def held(slots: Iterable[Slot]) -> dict[str, float]:
    return {slot.node: slot.value for slot in slots if slot.value is not None}


def nodes(slots: Iterable[Slot]) -> Names:
    return tuple(slot.node for slot in slots)


@dataclass(frozen=True)
class Law:
    """P(targets | given), as it is among the rows of some samples. The nodes of `do` are given."""

    targets: Slots
    given: Slots = ()
    do: Names = ()
    samples: tuple[int, ...] = (0,)
    weighted: tuple[Names, Names] | None = None
    """The targets and conditions whose response weights those rows need, if they need any."""


@dataclass(frozen=True)
class Integrand:
    function: sympy.Expr = sympy.S.One
    slots: Slots = ()
    is_probability: bool = True


@dataclass(frozen=True)
class Product:
    """The sum, `over` some slots, of an integrand times some laws, divided by other products."""

    laws: tuple[Law, ...] = ()
    over: Slots = ()
    divisors: tuple["Product", ...] = ()
    integrand: Integrand = Integrand()

    def __mul__(self, other: "Product") -> "Product":
        laws, divisors = self.laws + other.laws, self.divisors + other.divisors
        return Product(laws, self.over + other.over, divisors, self.integrand)

    @property
    def mentions(self) -> list[Slot]:
        """Each ranging slot, once for each factor that has it."""
        slots = [slot for law in self.laws for slot in law.targets + law.given]
        below = [slot for divisor in self.divisors for slot in divisor.free]
        return [*ranging([*slots, *below, *self.integrand.slots])]

    @property
    def free(self) -> Slots:
        return tuple(slot for slot in dict.fromkeys(self.mentions) if slot not in self.over)

    def every_law(self) -> Iterator[Law]:
        yield from self.laws
        yield from (law for divisor in self.divisors for law in divisor.every_law())

    def with_laws(self, change: Callable[[Law], Law]) -> "Product":
        divisors = tuple(divisor.with_laws(change) for divisor in self.divisors)
        return replace(self, laws=tuple(map(change, self.laws)), divisors=divisors)

    def at(self, slot: Slot, value: float) -> "Product":
        """Return the part in which a slot has one value."""

        def put(slots: Slots) -> Slots:
            return tuple(Slot(slot.node, 0, value) if each == slot else each for each in slots)

        return Product(
            tuple(replace(x, targets=put(x.targets), given=put(x.given)) for x in self.laws),
            tuple(each for each in self.over if each != slot),
            tuple(divisor.at(slot, value) for divisor in self.divisors),
            replace(self.integrand, slots=put(self.integrand.slots)),
        )

    def joined(self, is_wanted: Callable[[Law], bool]) -> "Product":
        """Join some laws to those of their conditions, so that they may cancel with a divisor."""
        for first, second in itertools.permutations(self.laws, 2):
            is_next = {*second.given} == {*first.targets, *first.given}
            is_alike = replace(second, targets=first.targets, given=first.given) == first
            if is_next and is_alike and is_wanted(second):
                laws = [law for law in self.laws if law is not first and law is not second]
                joint = replace(first, targets=first.targets + second.targets)
                return replace(self, laws=(joint, *laws)).joined(is_wanted)
        return replace(self, divisors=tuple(each.joined(is_wanted) for each in self.divisors))

    def shortened(self) -> "Product":
        """Leave out what sums to one, and turn a law over its own margin into a conditional."""
        mentions, divisors = self.mentions, [divisor.shortened() for divisor in self.divisors]
        alone = {slot for slot in self.over if mentions.count(slot) == 1}
        alone &= {slot for law in self.laws for slot in law.targets}
        laws = [
            replace(x, targets=tuple(s for s in x.targets if s not in alone)) for x in self.laws
        ]
        for (j, divisor), (k, law) in itertools.product(enumerate(divisors), enumerate(laws)):
            margin = divisor.laws[0].targets if divisor.laws else ()
            if divisor == Product((replace(law, targets=margin),)) and {*margin} <= {*law.targets}:
                rest = tuple(slot for slot in law.targets if slot not in margin)
                laws[k] = replace(law, targets=rest, given=law.given + margin)
                divisors[j] = Product()
                break
        short = Product(
            tuple(law for law in laws if law.targets),
            tuple(slot for slot in self.over if slot not in alone),
            tuple(divisor for divisor in divisors if divisor != Product()),
            self.integrand,
        )
        return self if short == self else short.shortened()


class Conditions:
    """Which conditions of a law matter, by the graph that the checker used."""

    def __init__(self, spec: Spec) -> None:
        self._graph = kernels.Kernels(spec)

    def mattering(self, targets: Names, given: Iterable[str], do: Names = ()) -> set[str]:
        bits = self._graph.bits
        law = kernels.Law(bits(targets), bits(given) & ~bits(do), bits(do))
        return set(self._graph.names(self._graph.core(law).conditions))


class Unfolding:
    """Writes a law in those that the rows show, by the steps that found it."""

    def __init__(self, question: Question, steps: Sequence[Step], weighted: bool = False) -> None:
        """If `weighted`, a law of what may be missing is left to the response weights."""
        self.spec, self._steps, self._weighted = question.spec, steps, weighted
        self._ledger, self._conditions = SampleLedger(question), Conditions(self.spec)
        self._copies = itertools.count(1)

    def slots(self, names: Iterable[str]) -> dict[str, Slot]:
        return {name: Slot(name, next(self._copies)) for name in names}

    def product(self, expr: Expr, at: Mapping[str, Slot], before: int | None = None) -> Product:
        """Unfold a formula by the steps `before` some one. `at` has each of its free nodes."""
        if isinstance(expr, Sum):
            over = self.slots(expr.over)
            return Product(over=(*over.values(),)) * self.product(expr.body, {**at, **over}, before)
        if isinstance(expr, Apply):
            parts = [self.product(arg, at, before) for arg in expr.args]
            if expr.op == "/":
                return parts[0] * Product(divisors=(parts[1],))
            return _multiplied(parts)
        assert isinstance(expr, Term)
        pins = {name: Slot(name, 0, float(level)) for name, level in expr.pins}
        return self._term(expr, {name: pins.get(name) or at[name] for name in expr.nodes}, before)

    def _term(self, term: Term, at: Mapping[str, Slot], before: int | None) -> Product:
        if law := self._read(term, at):
            return Product((law,))
        if self._weighted and not term.do:
            targets, given = (tuple(map(at.__getitem__, x)) for x in (term.targets, term.given))
            return Product((Law(targets, given, weighted=(term.targets, term.given)),))
        for k, step in enumerate(self._steps[:before]):
            found = None
            if isinstance(step, Identity) and _holds(step.left, term):
                found = self._line(k, step, term, at)
            elif isinstance(step, Conditional) and _holds(Term(step.targets, step.given), term):
                found = self._in_turn(step, term, at)
            if found:
                return found
        shown = probability(map(quoted, term.targets), map(quoted, term.given))
        raise UnjustifiedError(
            f"it needs a chain of regressions on the rows, and the formula finds {shown} in "
            "another way, as by weights or moment equations"
        )

    def _read(self, term: Term, at: Mapping[str, Slot]) -> Law | None:
        """Return a law as it is in all the samples that show it, if any do."""
        spec = self.spec
        pins = {name: int(x) for name, x in held(at.values()).items() if spec.nodes[name].levels}
        origins = self._ledger.origins(replace(term, pins=tuple(pins.items())))
        if not origins or not all(isinstance(origin, SampleDesign) for origin in origins):
            return None

        def shows(sample: SampleDesign) -> bool:
            chosen = spec.selection(sample)
            seen = {*sample.sees, *independence.gates(spec, sample.sees), *chosen, *sample.do}
            is_given = all(n in term.given and pins.get(n, k) == k for n, k in chosen.items())
            return is_given and set(sample.do) == set(term.do) and seen.issuperset(term.nodes)

        samples = tuple(k for k, sample in enumerate(spec.designs) if shows(sample))
        targets, given = ((*map(at.__getitem__, x),) for x in (term.targets, term.given + term.do))
        return Law(targets, given, term.do, samples)

    def _line(self, k: int, step: Identity, term: Term, at: Mapping[str, Slot]) -> Product | None:
        """Return a term as a margin or a conditional of a line's left side."""
        left = step.left
        wrong = [name for name, level in left.pins if name not in at or at[name].value != level]
        if wrong:
            return None

        def margin(kept: Iterable[str]) -> Product:
            over = self.slots(name for name in left.targets if name not in kept)
            idle = self.slots(sorted(terms.free(step.right) - set(left.nodes)))
            right = self.product(step.right, {**at, **over, **idle}, k)
            for slot in idle.values():
                right = self._averaged(right, slot)
            return Product(over=(*over.values(),)) * right

        if set(term.given).isdisjoint(left.targets):
            return margin(term.targets)
        return margin(term.nodes) * Product(divisors=(margin(term.given),))

    def _averaged(self, product: Product, idle: Slot) -> Product:
        """A line is the same at each value of a node that its left side lacks. Use them all."""
        users: list[Law] = []

        def without(law: Law) -> Law:
            mattering = self._conditions.mattering(nodes(law.targets), nodes(law.given), law.do)
            if idle in law.targets or (idle in law.given and idle.node in mattering):
                users.append(law)
                return law
            return replace(law, given=tuple(slot for slot in law.given if slot != idle))

        product = product.with_laws(without)
        if not users:
            return product
        law = users[0]
        gates = () if law.weighted or idle.node in law.do else seen_slots(self.spec, [idle.node])
        return Product((replace(law, targets=(idle,), given=gates, do=()),), (idle,)) * product

    def _in_turn(self, step: Conditional, term: Term, at: Mapping[str, Slot]) -> Product | None:
        """Return a law among the units seen, or a chain of such laws, one indicator at a time."""
        spec, gates = self.spec, self.spec.ordered(step.seen)
        if not set(gates).isdisjoint(term.nodes):
            return None
        seen = [Slot(gate, 0, float(spec.nodes[gate].seen)) for gate in gates]
        given = tuple(map(at.__getitem__, term.given))

        def read(targets: Slots, conditions: Slots) -> Law | None:
            slots = {slot.node: slot for slot in targets + conditions}
            return self._read(Term(nodes(targets), nodes(conditions)), slots)

        if not step.weights:
            law = read(tuple(map(at.__getitem__, term.targets)), (*given, *seen))
            return Product((law,)) if law else None
        causes = (p for gate in step.weights for p in spec.nodes[gate].parents)
        over = self.slots(spec.ordered(set(causes) - {*gates, *term.nodes}))
        waiting, laws = [*over.values(), *map(at.__getitem__, term.targets)], []
        for k in range(len(gates) + 1):
            block = tuple(
                slot
                for slot in waiting
                if slot.node in spec.variables
                and set(independence.gates(spec, nodes([slot, *given]))) <= set(gates[:k])
            )
            if not block:
                continue
            law = read(block, (*given, *seen[:k]))
            if not law or self._conditions.mattering(nodes(block), nodes(law.given)) & {*gates}:
                return None
            laws.append(law)
            waiting, given = [slot for slot in waiting if slot not in block], given + block
        return None if waiting else Product(tuple(laws), tuple(over.values()))


def seen_slots(spec: Spec, names: Iterable[str]) -> Slots:
    """Return the indicators of some nodes, each held at "seen"."""
    gates = independence.gates(spec, names)
    return tuple(Slot(gate, 0, float(spec.nodes[gate].seen)) for gate in gates)


def _multiplied(parts: Iterable[Product]) -> Product:
    product = Product()
    for part in parts:
        product *= part
    return product


def _holds(law: Term, term: Term) -> bool:
    """Say whether a term is a margin or a conditional of a law."""
    is_inside = set(law.given) <= set(term.given) and set(term.nodes) <= set(law.nodes)
    return law.symbol == "P" and set(law.do) == set(term.do) and is_inside
