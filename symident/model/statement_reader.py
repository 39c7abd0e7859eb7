"""Read one known statement: a quantity, a restriction, an equation, a zero or an inequality."""

import contextlib
import itertools
from collections.abc import Iterator, Mapping
from dataclasses import replace
from fractions import Fraction
from functools import lru_cache

from symident.errors import InputError
from symident.model import expressions as ex
from symident.model import query_text, stated_zeros
from symident.model.event_reader import ImpossibleError
from symident.model.expressions import Expr
from symident.model.integrands import COMPARISONS
from symident.model.names import number_in
from symident.model.possibility import Zero
from symident.model.queries import Query, assignments
from symident.model.query_text import ParseTree, Syntax
from symident.model.restriction_reader import RestrictionReader
from symident.model.restrictions import Inequality
from symident.model.spec import Spec

_EQUAL = ("=", "==")


def zero_statements(spec: Spec) -> Mapping[str, Query]:
    """Return the known statements that are structural zeros, each read without the others."""
    return _zero_statements(stated_zeros.with_zeros(spec, ())) if spec.known else {}


@lru_cache(maxsize=64)
def _zero_statements(spec: Spec) -> Mapping[str, Query]:
    found = {}
    for text in spec.known:
        with contextlib.suppress(InputError):
            reader = StatementReader(spec, Syntax.of(text, spec.parameters))
            if reader.may_be_zero and (statement := reader.resolve()).zeros:
                found[text] = statement
    return found


class StatementReader(RestrictionReader):
    """Resolves a quantity, or a claim about the law."""

    @property
    def may_be_zero(self) -> bool:
        """Whether it sets something equal to 0 or 1."""
        if self.tree.data != "relation" or self.tree.children[1] not in _EQUAL:
            return False
        return any(number_in(self.word(side)) in (0, 1) for side in self.tree.children[::2])

    def _query(self) -> Query:
        typed = self.syntax.typed
        if not self.syntax.is_claim:
            return super()._query()
        if restriction := self._restriction():
            return Query(typed, restriction=restriction, restricts=True)
        signs = self.tree.children[1::2]
        for sign in signs:
            if sign == "!=" or (sign in _EQUAL and len(signs) > 1):
                message = "Write one equation, or inequalities such as 1/2 <= OR(Y, R_Y) <= 2."
                raise InputError(message, self.text, sign.start_pos, len(sign))
        rows = dict(self._rows())
        claim = Query(typed, restricts=True, ranging=tuple(self.at))
        if self.may_be_zero and (zeros := self._zeros(list(rows.values()))):
            return replace(claim, zeros=zeros)
        if self.is_outline:
            self._require_conditions()
            return replace(claim, is_outline=True, outline=tuple(itertools.chain(*rows.values())))
        if signs[0] in _EQUAL:
            cells = tuple((label, self._equation(*sides)) for label, sides in rows.items())
            return replace(claim, cells=cells, is_equation=True)
        links = (link for label, sides in rows.items() for link in self._inequalities(label, sides))
        return replace(claim, inequalities=tuple(links))

    def _bare(self) -> list[ParseTree]:
        """Return the nodes that stand alone in a probability or after a bar, and so range."""
        bare = []
        for call in self.tree.find_data("call"):
            head = query_text.head(call).lower()
            if head in ("p", "pr", "e", "or", "logor"):
                targets, given, do = query_text.parts_of(call)
                terms = [*(targets if head in ("p", "pr") else ()), *given, *do]
                bare += [term for term in terms if term.data == "name"]
        return bare

    def _rows(self) -> Iterator[tuple[str, list[Expr]]]:
        """Yield the text and the sides at each level of the ranging nodes that can occur."""
        bare, is_defined = self._bare(), False
        self._require_two_laws()
        self._require_same_targets()
        ranging = tuple(dict.fromkeys(map(self._node, bare)))
        for levels in assignments(self.spec, ranging):
            self.at = levels
            try:
                sides = list(map(self._number, self.tree.children[::2]))
            except ImpossibleError:
                if not bare:
                    raise
                continue
            is_defined = True
            yield self._label(bare), sides
        if not is_defined:
            raise self._impossible(self.tree)

    def _require_two_laws(self) -> None:
        """Refuse P(Y) = 0.3, in which a level was surely meant."""
        sides = self.tree.children[::2]
        if len(sides) == 2 and not all(any(side.find_data("call")) for side in sides):
            for call in self.tree.find_data("call"):
                if query_text.head(call).lower() in ("p", "pr"):
                    self._event(query_text.parts_of(call)[0])

    def _require_same_targets(self) -> None:
        """Refuse P(A) = P(B), which would equate each level of A with every level of B."""
        sides = []
        for side in self.tree.children[::2]:
            calls = side.find_data("call")
            laws = (call for call in calls if query_text.head(call).lower() in ("p", "pr"))
            terms = (term for call in laws for term in query_text.parts_of(call)[0])
            sides.append({self._node(term): term for term in terms if term.data == "name"})
        for left, right in itertools.pairwise(sides):
            if left.keys() - right.keys() and (others := [n for n in right if n not in left]):
                raise self.error(
                    "The two sides are laws of different nodes, and nothing says which level goes "
                    "with which. Give a statement for each level, as in P(A=1) = P(B=1).",
                    right[others[0]],
                )

    def _require_conditions(self) -> None:
        """Refuse arithmetic on densities. A node with no levels may range only after a bar."""
        calls = (query_text.parts_of(call) for call in self.tree.find_data("call"))
        conditions = {term.meta.start_pos for _, given, _ in calls for term in given}
        for term in self._bare():
            if self._node(term) in self.spec.undeclared and term.meta.start_pos not in conditions:
                raise self.error(
                    f"This is to hold at each value of {self.word(term)}, so declare its levels, "
                    "or give it a value. With no levels, two whole conditionals can be equal, as "
                    "in P(Y | X, R_Y=0) = P(Y | X, R_Y=1).",
                    term,
                )

    def _zeros(self, rows: list[list[Expr]]) -> tuple[tuple[str, Zero], ...]:
        ranging = [name for name in self.at if name in self.spec.undeclared]
        zeros: list[tuple[str, Zero]] = []
        for sides in rows:
            if self.omits_values:
                return ()
            difference = ex.subtract(*sides)
            if difference != 0:
                with self.pointing_at(self.tree):
                    more = stated_zeros.zeros_of(self.spec, difference, ranging)
                if more is None:
                    return ()
                zeros += more
        return tuple(dict.fromkeys(zeros))

    def _equation(self, left: Expr, right: Expr) -> Expr:
        for atom, value in ((left, right), (right, left)):
            if ex.is_probability(atom) and isinstance(value, Fraction) and not 0 <= value <= 1:
                raise self.error(
                    "No law satisfies this: a probability lies between 0 and 1.", self.tree
                )
        difference = self._cancelled(ex.subtract(left, right))
        if isinstance(difference, Fraction) and difference != 0:
            raise self.error(
                f"No law satisfies this: its sides differ by {abs(difference)} at every law of the "
                f"model.{stated_zeros.reminder(self.spec)}",
                self.tree,
            )
        return self._bounded(difference)

    def _inequalities(self, label: str, sides: list[Expr]) -> Iterator[Inequality]:
        """Yield each link of a chain, unless it holds at every law."""
        row = Syntax.of(label, self.spec.parameters)
        signs = row.tree.children[1::2]
        starts = [0, *(sign.end_pos for sign in signs)]
        ends = [*(sign.start_pos for sign in signs), len(row.text)]
        for k, sign in enumerate(signs):
            low, high = sides[k : k + 2] if sign in ("<", "<=") else sides[k : k + 2][::-1]
            excess = self._bounded(self._cancelled(ex.subtract(high, low)))
            is_strict = sign in ("<", ">")
            if not isinstance(excess, Fraction):
                text = label if len(sides) == 2 else row.text[starts[k] : ends[k + 1]].strip()
                yield Inequality(text, excess, is_strict)
            elif not COMPARISONS[">" if is_strict else ">="](excess, 0):
                message = f"No law satisfies this.{stated_zeros.reminder(self.spec)}"
                raise self.error(message, self.tree)
