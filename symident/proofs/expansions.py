"""Write a function that the data determine as a sum of terms, and say what is read from it."""

import itertools
import re
from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from functools import cached_property
from typing import NamedTuple

import sympy
from sympy import Expr

from symident.algebra.atoms import shortest, tidy
from symident.algebra.closed_forms import shapes
from symident.budget import rewrite
from symident.certificates import texts
from symident.certificates.families import BySolving, Expansion, Reading
from symident.checker.families.domain import Arbitrary, vanishes
from symident.checker.families.expansions import SHAPES, CheckedSum, Needs, difference
from symident.checker.families.observables import Observable, Observables
from symident.document.blocks import Display, Equation, Math
from symident.document.breaking import width
from symident.document.maths import as_words, typeset
from symident.model.functions import symbol, write
from symident.model.names import quoted
from symident.proofs.notation import ended

_STEMS = ("phi", "zeta")
_LONGEST_UNNAMED = 16
_EQUALS = Math("=", "=")
_ROW = 72
"""The width of a displayed line, in characters."""
_COEFFICIENT = re.compile(r"(?<![\w`.:])[^\W\d][\w.:]*(?:\[\w+\][\w.:]*)+(?<!\])(?![\w.:`\[])")


class Symbols:
    """A certificate's names and their meanings. Readings are numbered as the proof meets them."""

    def __init__(self, data: Observables, argument: BySolving) -> None:
        self.parameters = {s.name: s for s in data.domain.parameters}
        stored = {**argument.goals, **{r.name: r.expression for r in argument.readings}}
        self.meaning = self.parameters | {
            name: texts.read(text, self.parameters) for name, text in stored.items()
        }
        self._names = {name: symbol(name) for name in self.meaning}
        self._taken = {*data.spec.nodes, *data.spec.parameters}
        self.shown: dict[Expr, Expr] = {symbol(name): self.meaning[name] for name in argument.goals}
        self.rest, self.even = self.fresh("g", True), sympy.Function(self.fresh("L", True).name)
        self.function = self.fresh("h", True)
        self.forms: dict[Expr, Expr] = {}
        self.unneeded = 0
        """How many coefficients have a letter only because they are long."""

    def fresh(self, stem: str, bare: bool = False) -> Expr:
        names = itertools.chain([stem] * bare, (f"{stem}{k}" for k in itertools.count(1)))
        name = next(name for name in names if name not in self._taken)
        self._taken.add(name)
        return symbol(name)

    def read(self, text: str) -> Expr:
        return texts.read(text, self._names)

    def of(self, reading: Reading) -> Expr:
        """Return what the proof calls a reading. One that is a parameter needs no name."""
        key, meaning = symbol(reading.name), self.meaning[reading.name]
        if key not in self.shown:
            is_plain = meaning.is_Symbol or (-meaning).is_Symbol
            stem = reading.name.rstrip("0123456789")
            self.shown[key] = meaning if is_plain else self.fresh(stem if stem in _STEMS else "c")
        return self.shown[key]

    def in_parameters(self, expr: Expr) -> Expr:
        return expr.xreplace({s: self.meaning[s.name] for s in expr.free_symbols})


class _Term(NamedTuple):
    kind: str
    coefficient: Expr
    form: Expr
    factor: Expr


class WrittenSum:
    """An expansion, with its readings."""

    def __init__(self, data: Observables, argument: BySolving, k: int, symbols: Symbols) -> None:
        self.expansion: Expansion = argument.expansions[k]
        self.readings = [reading for reading in argument.readings if reading.expansion == k]
        self.function: Observable = data.functions[self.expansion.function]
        self.data, self.symbols = data, symbols
        self._names = symbols.parameters | {x.name: x for x in self.function.variables}
        self.terms = [
            _Term(term.kind, *map(self._read, (term.coefficient, term.form, term.factor)))
            for term in self.expansion.terms
        ]
        self._corners = difference(self.function, self.expansion)

    def _read(self, text: str) -> Expr:
        return texts.read(text, self._names)

    @property
    def is_plain(self) -> bool:
        return all(term.kind == "plain" for term in self.terms)

    @property
    def is_constant(self) -> bool:
        return all(term.form * term.factor == 1 for term in self.terms)

    @property
    def scopes(self) -> list[Iterable[str]]:
        """The sets of nodes whose arbitrary functions the difference does not remove."""
        return [scope for scope in self.function.scopes if set(self.expansion.moved) <= set(scope)]

    @cached_property
    def has_rest(self) -> bool:
        """Whether the terms fall short of the function."""
        domain = self.data.domain
        whole = sympy.Add(*(corner.of(self.function) for corner in self._corners))
        parts = (t.coefficient * t.factor * SHAPES.get(t.kind, sympy.S)(t.form) for t in self.terms)
        values = domain.draw() | domain.places(self.function.variables)
        point = domain.point(values, Arbitrary(domain.rng))
        return bool(self.scopes) or not vanishes(
            point.value(whole) - point.value(sympy.Add(*parts))
        )

    @property
    def has_simple_terms(self) -> bool:
        """Whether the lemma of each kind of term applies, if no two terms may coincide."""
        has_count = any(x.is_nonnegative and not x.is_positive for x in self.function.variables)
        is_plain = all(t.kind != "rational" and not t.form.has(sympy.Piecewise) for t in self.terms)
        is_affine = not any(
            x**2 in shapes(t.form, [x])
            for t in self.terms
            if t.kind == "logistic"
            for x in self.function.variables
        )
        return is_plain and is_affine and not has_count and not self.scopes

    @property
    def mixes_axes(self) -> bool:
        """Whether one variable enters some forms as itself, and others as its logarithm."""
        forms = (term.form for term in self.terms if term.kind in SHAPES.keys() - {"exp"})
        axes = {axis for form in forms for axis in shapes(form, self.function.variables)}
        return any(sympy.log(axis) in axes for axis in axes if axis.is_Symbol)

    @property
    def reads_products(self) -> bool:
        """Whether a reading comes from inside a logistic term, and not from its coefficient."""
        outer = {term.coefficient for term in self.terms if term.kind == "logistic"}
        read = (self.symbols.meaning[r.name] for r in self.readings if r.lemma == "logistic")
        return not outer.issuperset(read)

    def needs(self) -> list[Needs]:
        """Return what the checker's lemmas need for each reading."""
        if self.is_plain:
            return []
        checked = CheckedSum(self.data.domain, self.function, self.expansion)
        return [checked.check(r, self.symbols.meaning[r.name]) for r in self.readings]

    def left(self, name: str) -> Math:
        """Write the difference that is expanded, for a function with some name."""
        spec, cases = self.data.spec, self.data.model.cases
        text = ""
        for sign, state, marked, _ in self._corners:
            places = []
            for node, case in state.items():
                if spec.nodes[node].levels:
                    places.append(spec.term(node, cases(node).index(case)))
                else:
                    parts = zip(
                        spec.nodes[node].components, (marked.get(x, x) for x in case), strict=True
                    )
                    places += (write(x) if x.is_Symbol else f"{quoted(n)}={x}" for n, x in parts)
            text += " + " if sign > 0 else " - "
            text += f"{name}({', '.join(places)})" if places else name
        return Math(text.removeprefix(" + "))

    @property
    def region(self) -> list[str]:
        """The comparisons that hold where the function is expanded."""
        pairs = ((x.args[0].cond, value) for x, value in self._corners[0].region.items())
        tests = (test if value == 1 else test.negated for test, value in pairs)
        return [f"{write(test.lhs)} {test.rel_op} {write(test.rhs)}" for test in tests]

    def right(self) -> Math:
        """Write the sum, with a reading's name for its coefficient and a letter for a long one."""
        symbols = self.symbols
        plain = self._plain()
        named = {plain[self._shape(r)]: r for r in self.readings if r.lemma == "plain"}
        parts = [self._sum(plain, named)]
        for kind, coefficient, form, factor in self.terms:
            if kind in SHAPES:
                if form not in symbols.forms:
                    symbols.forms[form] = symbols.fresh("u", not symbols.forms)
                form = (symbols.even if kind == "logistic" else SHAPES[kind])(symbols.forms[form])
            if kind != "plain":
                parts.append(write(coefficient * factor * form))
        return formula(_added([*parts, symbols.rest.name * self.has_rest]))

    def _plain(self) -> dict[Expr, Expr]:
        """Return each plain shape's coefficient, to which a logistic term adds half of its form."""
        found: dict[Expr, Expr] = defaultdict(lambda: sympy.S.Zero)
        for kind, coefficient, form, factor in self.terms:
            if kind == "plain":
                found[form * factor] += coefficient
            elif kind == "logistic":
                for shape, share in shapes(form / 2, self.function.variables).items():
                    found[shape * factor] += coefficient * share
        return found

    @property
    def shapes_read(self) -> list[Expr]:
        """The functions of the variables whose coefficients are read, in the sum's order."""
        return sorted((self._shape(r) for r in self.readings if r.lemma == "plain"), key=_order)

    def _shape(self, reading: Reading) -> Expr:
        return self._read(reading.form) * self._read(reading.factor)

    def slopes(self) -> list[tuple[Expr, Expr, Math]]:
        """Return the factor, the variable and the lowest terms of each rational slope."""
        wanted = [r for r in self.readings if r.lemma == "rational"]
        found, variables = [], [*self.function.variables]
        for factor, x in dict.fromkeys((self._read(r.factor), self._read(r.form)) for r in wanted):
            terms = (t for t in self.terms if t.factor == factor and t.kind not in SHAPES)
            slope = tidy(sympy.Add(*(t.coefficient * t.form for t in terms)).diff(x))
            sides = [shapes(side, variables) for side in sympy.fraction(slope)]
            lead = sides[1][
                max(sides[1], key=lambda s: (sympy.total_degree(s, *variables), str(s)))
            ]
            own = (r for r in wanted if self._read(r.factor) == factor)
            named = {tidy(self.symbols.meaning[r.name]): r for r in own}
            above, below = (
                self._sum({s: tidy(c / lead) for s, c in side.items()}, named) for side in sides
            )
            found.append((factor, x, formula(f"({above})/({below})")))
        return found

    def _sum(self, coefficients: Mapping[Expr, Expr], readings: Mapping[Expr, Reading]) -> str:
        """Write a sum, in which a reading has its name and a long coefficient a letter."""
        parts = []
        for shape in sorted(coefficients, key=_order):
            coefficient = coefficients[shape]
            if coefficient in readings:
                coefficient = self.symbols.of(readings[coefficient])
            elif len(write(coefficient := tidied(coefficient))) > _LONGEST_UNNAMED:
                coefficient = self.symbols.fresh("k")
                self.symbols.unneeded += 1
            if coefficient != 0:
                parts.append(_times(coefficient, shape))
        return _added(parts)

    def affine(self, form: Expr) -> str:
        """Write a form as a regression is written, unless that makes it longer."""
        terms = shapes(form, form.free_symbols.difference(self.symbols.parameters.values()))
        ordered = _added(_times(terms[shape], shape) for shape in sorted(terms, key=_order))
        return min(ordered, write(form), key=len)


def definitions(symbols: Symbols, readings: Sequence[Reading]) -> list[Equation]:
    """Return the equation of each reading that has a name of its own."""
    named = {symbols.of(r): symbols.meaning[r.name] for r in readings}
    pairs = sorted(named.items(), key=lambda pair: (len(str(pair[0])), str(pair[0])))
    return [Equation(maths(name), maths(tidied(x))) for name, x in pairs if name != x]


def displayed(lines: Sequence[Equation], mark: str = ".", sign: Math = _EQUALS) -> Display:
    """Return equations with commas between them and a mark at the end. Short ones share a line."""
    rows: list[list[Math]] = []
    for line in lines:
        whole = _in_a_row([line.left, sign, line.right], " ", " ")
        if rows and width(_in_a_row([*rows[-1], whole]).latex) <= _ROW:
            rows[-1].append(whole)
        else:
            rows.append([whole])
    ends = [","] * (len(rows) - 1) + [mark]
    return Display([ended(_in_a_row(row), end) for row, end in zip(rows, ends, strict=False)])


def _in_a_row(parts: Sequence[Math], gap: str = ", ", latex_gap: str = r",\qquad ") -> Math:
    latex = (typeset(part) or as_words(part.text) for part in parts)
    return Math(gap.join(part.text for part in parts), latex_gap.join(latex))


def formula(text: str) -> Math:
    """Return a formula, whose coefficients may have names such as M[1].X that no query can hold."""
    marked = _COEFFICIENT.sub(r"`\g<0>`", text)
    return Math(text, typeset(Math(marked)) or "") if marked != text else Math(text)


def signed_root(middle: Expr, radicand: Expr) -> Math:
    start = [maths(tidied(middle))] * (middle != 0)
    root = formula(f"sqrt({write(tidied(radicand))})")
    return _in_a_row([*start, Math("+/-", r"\pm"), root], " ", " ")


def _added(parts: Iterable[str]) -> str:
    return " + ".join(filter(None, parts)).replace("+ -", "- ")


def maths(expr: Expr) -> Math:
    return formula(write(expr))


def tidied(expr: Expr) -> Expr:
    """Return a short form of an expression, in which log(2) + log(pi) + log(v) is one logarithm."""
    forms = [expr, shortest(expr)]
    if expr.has(sympy.log(sympy.pi)):
        forms += map(_with_one_log, forms[:])
    scale, rest = expr.as_coeff_Mul()
    if scale > 0 and all(f.is_Pow and f.exp == sympy.S.Half for f in sympy.Mul.make_args(rest)):
        forms.append(sympy.sqrt(expr**2, evaluate=False))
    return min(forms, key=lambda form: len(write(form)))


def _with_one_log(expr: Expr) -> Expr:
    groups: dict[Expr, Expr] = defaultdict(lambda: sympy.S.One)
    others = []
    for term in sympy.Add.make_args(rewrite.expand_mul(expr)):
        scale, rest = term.as_coeff_Mul()
        if isinstance(rest, sympy.log):
            groups[scale] *= rest.args[0]
        else:
            others.append(term)
    return sympy.Add(*others, *(c * sympy.log(x, evaluate=False) for c, x in groups.items()))


def _order(shape: Expr) -> tuple[int, str]:
    powers = (factor.as_base_exp()[1] for factor in sympy.Mul.make_args(shape) if factor != 1)
    return sum(int(k) if k.is_Integer else 1 for k in powers), write(shape)


def _times(coefficient: Expr, shape: Expr) -> str:
    """Write a term with its coefficient first."""
    if shape == 1 or coefficient.is_number:
        return write(coefficient * shape)
    first = write(coefficient)
    return f"({first})*{write(shape)}" if coefficient.is_Add else f"{first}*{write(shape)}"
