"""The mathematics of a proof. A long run of numbered names or factors keeps only its ends."""

import re
from collections.abc import Callable, Iterable, Mapping, Sequence
from functools import cached_property
from typing import TypeVar

from symident.certificates import terms
from symident.document import maths
from symident.document.blocks import Math, Text, joined
from symident.formula.derivation import Derivation
from symident.formula.words import LatexWriter, Writer, Written
from symident.model.expressions import Apply, Expr, Names, Term
from symident.model.spec import Spec
from symident.model.writing import bidirected

T = TypeVar("T")

_LONG_RUN = 5
_NUMBERED = re.compile(r"(.*?)(0|[1-9][0-9]{0,8})(\D*)")


def runs(rows: Sequence[Names]) -> list[range]:
    """Split rows into runs, in which each row is the last with some numbers moved by one."""
    found: list[range] = []
    change = None
    for k in range(len(rows)):
        before, change = change, _change(rows[k - 1], rows[k]) if k else None
        if change and (len(found[-1]) == 1 or change == before):
            found[-1] = range(found[-1].start, k + 1)
        else:
            found.append(range(k, k + 1))
    return found


def _change(first: Names, second: Names) -> tuple[int, ...] | None:
    if len(first) != len(second):
        return None
    moves = []
    for old, new in zip(first, second, strict=True):
        before, after = _NUMBERED.fullmatch(old), _NUMBERED.fullmatch(new)
        if old == new:
            moves.append(0)
        elif before and after and before.group(1, 3) == after.group(1, 3):
            moves.append(int(after[2]) - int(before[2]))
        else:
            return None
    return tuple(moves) if set(moves) - {0} in ({1}, {-1}) else None


def elided(items: Sequence[T], names: Callable[[T], Names], dots: T) -> list[T]:
    """Return the items, with dots for the inside of each long run. `names` are an item's nodes."""
    kept: list[T] = []
    for run in runs([*map(names, items)]):
        whole = [items[k] for k in run]
        kept += whole if len(run) < _LONG_RUN else [whole[0], dots, whole[-1]]
    return kept


class _Eliding(Writer):
    DOTS, PRODUCT_DOTS = "...", "..."
    _GAP = Term((), symbol="dots")

    @cached_property
    def _arcs(self) -> Mapping[str, Sequence[str]]:
        return bidirected(self.spec)

    def name(self, name: str) -> str:
        return name if name in self._arcs else super().name(name)

    def group(self, names: Names, marks: Sequence[str]) -> str:
        marked = list(zip(names, marks, strict=True))
        kept = elided(marked, lambda pair: (pair[0], _fixed(pair[1])), ("", ""))
        return ", ".join(self.name(name) + mark if name else self.DOTS for name, mark in kept)

    def tree(self, tree: Expr, primes: Mapping[str, int], leading: Names = ()) -> str:
        return super().tree(self._shortened(tree), primes, leading)

    def symbol(self, symbol: str) -> str:
        return self.PRODUCT_DOTS if symbol == self._GAP.symbol else super().symbol(symbol)

    def _shortened(self, tree: Expr) -> Expr:
        if not isinstance(tree, Apply):
            return tree
        parts = [*map(self._shortened, tree.args)]
        kept = elided(parts, _nodes_of, self._GAP) if tree.op == "*" else parts
        return Apply(tree.op, tuple(kept))


def _nodes_of(factor: Expr) -> Names:
    if not isinstance(factor, Term):
        return ()
    shape = terms.symbol(factor), len(factor.targets), [level for _, level in factor.pins]
    return (_fixed(shape), *factor.nodes)


def _fixed(detail: object) -> str:
    """Return a name that stays the same along a run: the last number in it never moves."""
    return f"{detail} 0"


class _ElidingLatex(_Eliding, LatexWriter):
    DOTS, PRODUCT_DOTS = r"\dots", r"\cdots"

    def name(self, name: str) -> str:
        if name in self._arcs:
            return f"U_{{{','.join(map(super().name, self._arcs[name]))}}}"
        return super().name(name)

    def _apply(self, op: str, parts: list[Written]) -> Written:
        if op == "*":  # A line may break between two factors.
            parts = [part._replace(text=rf"{part.text}\,") for part in parts[:-1]] + parts[-1:]
        return super()._apply(op, parts)


class Notation:
    """Writes nodes, formulas and independences for every format."""

    def __init__(self, spec: Spec, derivation: Derivation | None = None) -> None:
        self.spec = spec
        derivation = derivation or Derivation(spec)
        self._writers: tuple[Writer, Writer] = _Eliding(derivation), _ElidingLatex(derivation)

    def math(self, write: Callable[[Writer], str]) -> Math:
        return Math(*map(write, self._writers))

    def tree(self, tree: Expr, leading: Names = ()) -> Math:
        return self.math(lambda writer: writer.tree(tree, {}, leading))

    def law(self, targets: Iterable[str], given: Iterable[str] = ()) -> Math:
        return self.tree(Term(self.spec.ordered(targets), self.spec.ordered(given)))

    def law_among(self, targets: Names, levels: Mapping[str, int], do: Names = ()) -> Math:
        """Write a law among the units that have some levels, by their labels."""
        spec = self.spec
        held = [Math(spec.term(name, levels[name])) for name in spec.ordered(levels)]
        setting, shown = self.nodes(do), self.nodes(targets)
        parts = [Math(f"do({setting.text})", rf"\mathrm{{do}}({setting.latex})")] if do else []
        parts += [Math(each.text, maths.breakable(each)) for each in held]
        text, latex = ", ".join(x.text for x in parts), ", ".join(x.latex for x in parts)
        if not parts:
            return Math(f"P({shown.text})", f"P({shown.latex})")
        return Math(f"P({shown.text} | {text})", rf"P({shown.latex} \mid {latex})")

    def equation(self, left: Expr, right: Expr) -> Math:
        outside = dict.fromkeys(terms.free(left) | terms.free(right), 0)
        return self.math(lambda w: f"{w.tree(left, outside)} = {w.tree(right, outside)}")

    def proportion(self, left: Term, right: Expr) -> Math:
        first, second = self.tree(left), self.tree(right)
        return Math(f"{first.text} ∝ {second.text}", rf"{first.latex} \propto {second.latex}")

    def nodes(self, names: Iterable[str], levels: Mapping[str, int] | None = None) -> Math:
        """Write nodes with commas between them, and any that has a level at that level."""
        ordered, held = self.spec.ordered(names), levels or {}
        marks = [f"={held[name]}" if name in held else "" for name in ordered]
        return self.math(lambda writer: writer.group(ordered, marks))

    def vector(self, names: Iterable[str]) -> Math:
        """Write nodes as one variable: in brackets, if there are several."""
        ordered = self.spec.ordered(names)
        inner = self.nodes(ordered)
        return Math(f"({inner.text})", f"({inner.latex})") if len(ordered) > 1 else inner

    def listing(self, names: Iterable[str]) -> Text:
        """Write nodes as prose does, with "and" before the last of a few."""
        ordered = self.spec.ordered(names)
        if not 1 < len(ordered) < _LONG_RUN:
            return self.nodes(ordered)
        return in_prose([self.nodes([name]) for name in ordered])

    def seen(self, indicators: Iterable[str], missing: Iterable[str] = ()) -> Math:
        levels = self.spec.indicator_levels(indicators, missing)
        return self.nodes(levels, levels)

    def independence(
        self,
        left: Iterable[str],
        right: Iterable[str],
        given: Iterable[str] = (),
        levels: Mapping[str, int] | None = None,
    ) -> Math:
        first, second, held = self.vector(left), self.vector(right), self.nodes(given, levels)
        text, latex = f"{first.text} ⊥ {second.text}", rf"{first.latex} \perp {second.latex}"
        if held.text:
            return Math(f"{text} | {held.text}", rf"{latex} \mid {held.latex}")
        return Math(text, latex)


def in_prose(items: Sequence[Text]) -> Text:
    """Join items with commas, and with "and" before the last."""
    return (joined(items[:-1]), " and ", items[-1]) if len(items) > 1 else tuple(items)


def ended(formula: Math, mark: str) -> Math:
    """Return a displayed formula with the punctuation of its sentence."""
    return Math(formula.text + mark, formula.latex + mark)
