"""Build the lines of a formula, and store their trees."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace
from typing import Literal

from symident.model import expressions as ex
from symident.model.expressions import Apply, Causal, Expr, Mediated, Names, Pins, Prob, Sum, Term
from symident.model.spec import Spec
from symident.serialize import Json, from_builtins

ONE = Apply("*", ())
"""The product of no factors."""

_NO_TERM = Term(())
_TWO_WORLDS = {"Q00": (0, 0), "Q01": (0, 1), "Q10": (1, 0), "Q11": (1, 1)}
"""How a stored result spells the symbol of a term that has `treatments`."""


@dataclass(frozen=True)
class Line:
    """`left` is read from the data, is known, equals `right`, or solves `side` = `right`.

    A scaled line equals `right` divided by its sum over the targets. A text line has only words.
    In an odds line, `right` is the odds against `left`.
    """

    kind: Literal["read", "known", "equals", "scaled", "solves", "odds", "text"]
    left: Term = _NO_TERM
    right: Expr = ONE
    side: Expr = ONE
    each: Names = ()
    """The nodes at whose every level the equation holds."""
    text: str = ""
    latex: str = ""
    """A text line as it is typeset, if it holds mathematics."""


def law_of(spec: Spec, leaf: Expr) -> Term | None:
    """Return the law that a query's probability, mean or causal effect is computed from."""
    if isinstance(leaf, Mediated):
        worlds = leaf.direct, leaf.indirect
        return Term((), (leaf.outcome,), (), (leaf.treatment, leaf.mediator), "Q", worlds)
    if (law := ex.conditional_of(leaf)) is None:
        return None
    targets, given, do = map(spec.ordered, law)
    return Term(targets, given, do=do)


def held_law(spec: Spec, leaf: Prob | Causal) -> Term:
    """Return a term's law, held at each level that the term fixes.

    Where a condition is a set of values, the whole law of the targets is needed to weigh them.
    """
    targets, given, do = map(spec.ordered, ex.conditional_of(leaf) or ((), (), ()))
    event = leaf.joint if len(given) == len(leaf.given) else leaf.given
    levels = ex.held(event + (leaf.do if isinstance(leaf, Causal) else ()))
    pins = tuple((name, k) for name, k in levels.items() if spec.nodes[name].levels)
    return Term(targets, given, pins, do)


def total(over: Names, body: Expr) -> Expr:
    """Return a sum, without the conditional laws that it turns into one."""
    factors, names = list(_factors(body)), list(over)
    for name in reversed(over):
        holders = [k for k, factor in enumerate(factors) if name in free(factor)]
        only = factors[holders[0]] if len(holders) == 1 else None
        if isinstance(only, Term) and only.symbol == "P" and name in only.targets:
            if rest := tuple(target for target in only.targets if target != name):
                factors[holders[0]] = replace(only, targets=rest)
            else:
                del factors[holders[0]]
            names.remove(name)
    return summed(tuple(names), times(*factors))


def summed(over: Names, body: Expr) -> Expr:
    return Sum(over, body) if over else body


def times(*factors: Expr) -> Expr:
    flat = [part for factor in factors for part in _factors(factor)]
    return flat[0] if len(flat) == 1 else Apply("*", tuple(flat))


def over(top: Expr, bottom: Expr) -> Expr:
    return top if bottom == ONE else Apply("/", (top, bottom))


def pinned(tree: Expr, pins: Pins) -> Expr:
    """Return a tree with some nodes held at a level wherever they are free."""

    def pin(leaf: Expr) -> Expr:
        if isinstance(leaf, Sum):
            outside = tuple(pin for pin in pins if pin[0] not in leaf.over)
            return Sum(leaf.over, pinned(leaf.body, outside))
        assert isinstance(leaf, Term)
        return replace(leaf, pins=tuple(pin for pin in pins if pin[0] in free(leaf)) + leaf.pins)

    return ex.substituted(tree, pin)


def terms(tree: Expr) -> Iterator[Term]:
    for leaf in ex.leaves(tree):
        if isinstance(leaf, Sum):
            yield from terms(leaf.body)
        elif isinstance(leaf, Term):
            yield leaf


def free(tree: Expr) -> set[str]:
    """Return the nodes that are neither summed over nor held at a level."""
    if isinstance(tree, Sum):
        return free(tree.body).difference(tree.over)
    if isinstance(tree, Term):
        return set(tree.nodes).difference(dict(tree.pins))
    return set[str]().union(*map(free, ex.leaves(tree)))


def named(tree: Expr) -> set[str]:
    """Return every node that a tree mentions."""
    if isinstance(tree, Sum):
        return named(tree.body).union(tree.over)
    if isinstance(tree, Term):
        return {*tree.nodes, *dict(tree.pins)}
    return set[str]().union(*map(named, ex.leaves(tree)))


def symbol(term: Term) -> str:
    """Return a term's symbol as it is printed and stored, such as P or Q10."""
    return term.symbol + "".join(map(str, term.treatments))


def to_document(tree: Expr) -> dict[str, Json]:
    """Write a tree as a result stores it."""

    def leaf(part: Expr) -> dict[str, Json]:
        if isinstance(part, Sum):
            return {"over": part.over, "body": to_document(part.body)}
        assert isinstance(part, Term)
        nodes = {"targets": part.targets, "given": part.given, "pins": part.pins, "do": part.do}
        return {**nodes, "symbol": symbol(part)}

    def apply(op: str, args: list[dict[str, Json]]) -> dict[str, Json]:
        return {"factors": tuple(args)} if op == "*" else {"top": args[0], "bottom": args[1]}

    return ex.interpret(tree, leaf, apply)


def from_document(document: Mapping[str, Json]) -> Expr:
    """Read a stored tree."""
    if "factors" in document:
        return Apply("*", tuple(map(from_document, document["factors"])))
    if "top" in document:
        return Apply("/", (from_document(document["top"]), from_document(document["bottom"])))
    if "over" in document:
        return Sum(tuple(map(str, document["over"])), from_document(document["body"]))
    term = from_builtins({**document, "treatments": ()}, Term)
    worlds = _TWO_WORLDS.get(term.symbol)
    return replace(term, symbol="Q", treatments=worlds) if worlds else term


def _factors(tree: Expr) -> tuple[Expr, ...]:
    return tree.args if isinstance(tree, Apply) and tree.op == "*" else (tree,)
