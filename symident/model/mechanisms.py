"""Read the key `mechanism`, which gives the law of all the indicators at once."""

import itertools
import re
from collections.abc import Iterator, Mapping, Sequence
from typing import get_args

from symident.errors import InputError, did_you_mean
from symident.model import query_text
from symident.model.groups import Groups, members
from symident.model.names import listing
from symident.model.nodes import Node
from symident.model.possibility import Zero
from symident.model.regression_terms import Expansion
from symident.model.spec import Mechanism, MechanismName, Pattern

_NAMES: tuple[MechanismName, ...] = get_args(MechanismName)
_TOKEN = re.compile(r"->|→|[;,\n]|[^\s;,>→-]+|\S")


def read_mechanism(
    text: object,
    indicators: Sequence[str],
    variables: Sequence[str],
    dropout: Sequence[str],
    groups: Groups,
) -> tuple[Mechanism, list[str]]:
    """Return a mechanism, and the indicators in the order that their tables take.

    Parameters
    ----------
    text : str
        A name, a pattern graph or a log-linear formula.
    indicators : sequence of str
        In the order of the graph's text.
    variables : sequence of str
    dropout : sequence of str
        The indicators of the monotone visits, in order.
    groups : mapping of str to tuple of str
        In a log-linear term, a group stands for all its variables together.
    """
    if not isinstance(text, str):
        raise InputError('`mechanism` must be text in quotes, such as "mar".')
    if not indicators:
        raise InputError("`mechanism` needs indicators. Add them to the graph, as in R_A R_B.")
    visits = iter(dropout)
    order = [next(visits) if name in dropout else name for name in indicators]
    text = text.strip()
    if text.startswith("~"):
        written = _terms(text, indicators, [*variables, *groups])
        terms = tuple(tuple(dict.fromkeys(members(groups, term))) for term in written)
        mechanism = Mechanism("log-linear", text, terms=terms)
    elif text[:1].isdigit():
        mechanism = _pattern_graph(text, indicators, order, dropout)
    else:
        name = _named(text)
        mechanism = Mechanism(name, name)
    if dropout[1:] and mechanism.kind in ("log-linear", "no-self-censoring"):
        raise InputError(
            "This mechanism compares each pattern with those that differ in one indicator, so all "
            "must be able to occur. Under `monotone` they cannot: leave one of the two out.",
            text,
            length=len(text),
        )
    if mechanism.kind in ("acmv", "ncmv") and len(indicators) > max(len(dropout), 1):
        raise InputError(
            f"{mechanism.kind} is about dropout. List each variable that can be missing under "
            "`monotone`, in the order of the visits.",
            text,
            length=len(text),
        )
    return mechanism, order


def absent_patterns(
    mechanism: Mechanism, indicators: Mapping[str, Node]
) -> Iterator[tuple[str, Zero]]:
    """Yield the zeros by which only the patterns of a pattern graph occur."""
    order = list(indicators)

    def level(name: str, is_seen: bool) -> int:
        return indicators[name].seen if is_seen else 1 - indicators[name].seen

    patterns = dict.fromkeys(itertools.chain(*mechanism.arrows))
    rows = [tuple(level(name, name in pattern) for name in order) for pattern in patterns]
    for k, name in enumerate(order):
        starts = dict.fromkeys(row[: k + 1] for row in rows)
        for *before, last in starts:
            when = dict(zip(order, before, strict=False))
            is_forced = any(when[rule.parent] == rule.when for rule in indicators[name].forced)
            if (*before, 1 - last) not in starts and not is_forced:
                yield name, Zero(tuple(when.items()), 1 - last)


def _named(text: str) -> MechanismName:
    spelled = re.sub(r"[\s_]+", "-", text.lower())
    for name in _NAMES:
        if name == spelled:
            return name
    hint = did_you_mean(spelled, _NAMES) or (
        f' Write one of {listing(_NAMES)}, a pattern graph such as "11 -> 10", or a formula such '
        'as "~ R_A*B".'
    )
    raise InputError(f"There is no such mechanism.{hint}", text, length=len(text))


def _terms(
    text: str, indicators: Sequence[str], variables: Sequence[str]
) -> tuple[tuple[str, ...], ...]:
    """Return the terms of a log-linear formula that have an indicator in them."""
    tree = query_text.parse(text)
    if tree.data != "formula":
        raise InputError('Write a log-linear formula such as "~ R_A*A + R_A:R_B".', text)
    expansion, nodes = Expansion(text, tree.children[0]), [*variables, *indicators]
    for name, written in (expansion.names | expansion.offsets).items():
        if name not in nodes:
            hint = did_you_mean(name, nodes)
            message = f"A term of `mechanism` holds variables and indicators. {name} is neither."
            raise expansion.error(message + hint, written)
    terms = [term for term in expansion.terms if not term.keys().isdisjoint(indicators)]
    for name in expansion.names.keys() - set().union(*terms) - set(indicators):
        message = f"{name} is in no term with an indicator, so it says nothing of the mechanism."
        raise expansion.error(message, expansion.names[name])
    return tuple(map(tuple, terms))


def _pattern_graph(
    text: str, indicators: Sequence[str], order: Sequence[str], dropout: Sequence[str]
) -> Mechanism:
    """Read arrows from each pattern to those that borrow from it, as in Chen (2022)."""
    arrows: dict[tuple[Pattern, Pattern], None] = {}
    places: dict[Pattern, re.Match[str]] = {}

    def error(message: str, token: re.Match[str]) -> InputError:
        return InputError(message, text, token.start(), len(token[0]))

    last: Pattern | None = None
    arrow: re.Match[str] | None = None
    for token in _TOKEN.finditer(text):
        if token[0] in ("->", "→") and last is not None and not arrow:
            arrow = token
        elif token[0] in ";,\n" and not arrow:
            last = None
        elif not re.fullmatch(f"[01]{{{len(indicators)}}}", token[0]):
            raise error(
                f"A pattern has a digit for each of {listing(indicators)}: 1 for seen, 0 for "
                "missing. Join patterns with ->, as in 11 -> 10.",
                token,
            )
        else:
            pattern = frozenset(itertools.compress(indicators, map(int, token[0])))
            places.setdefault(pattern, token)
            if any(a not in pattern and b in pattern for a, b in itertools.pairwise(dropout)):
                raise error("Under `monotone` this pattern cannot occur.", token)
            if arrow and last is not None:
                if not pattern < last:
                    raise error("An arrow goes to a pattern that shows less, and no more.", arrow)
                arrows[last, pattern] = None
            last, arrow = pattern, None
    if arrow or not arrows:
        raise InputError("Finish the pattern graph, as in 11 -> 10.", text, len(text))
    borrowers = {child for _, child in arrows}
    for pattern, token in places.items():
        if len(pattern) < len(indicators) and pattern not in borrowers:
            raise error("No arrow comes into this pattern. Only complete cases need none.", token)

    def digits(pattern: Pattern) -> str:
        return "".join(str(int(name in pattern)) for name in order)

    if list(order) != list(indicators):
        text = "; ".join(f"{digits(parent)} -> {digits(child)}" for parent, child in arrows)
    return Mechanism("pattern graph", text, arrows=tuple(arrows))
