"""The functions of the model language that sympy lacks, and expressions written back in it.

`numerics.functions` has their values in floating point.
"""

import re
from functools import lru_cache

import sympy
from sympy.printing.str import StrPrinter

from symident.model.monomials import is_expanded, is_monomial, symbols_in


class _Symmetric(sympy.Function):  # type: ignore[misc]
    """A distribution function with F(-x) = 1 - F(x)."""

    is_positive = True


class expit(_Symmetric):
    @classmethod
    def eval(cls, x: sympy.Expr) -> sympy.Expr | None:
        if x.is_number and sympy.exp(x).is_Rational:
            return sympy.exp(x) / (1 + sympy.exp(x))
        return None

    def fdiff(self, argindex: int = 1) -> sympy.Expr:
        return self * expit(-self.args[0])

    def _eval_rewrite_as_exp(self, x: sympy.Expr, **_: object) -> sympy.Expr:
        return 1 / (1 + sympy.exp(-x))


class Phi(_Symmetric):
    @classmethod
    def eval(cls, x: sympy.Expr) -> sympy.Expr | None:
        return sympy.S.Half if x.is_number and x.is_zero else None

    def fdiff(self, argindex: int = 1) -> sympy.Expr:
        return dnorm(self.args[0])


class probit(sympy.Function):  # type: ignore[misc]
    """The inverse of Phi."""

    @classmethod
    def eval(cls, p: sympy.Expr) -> sympy.Expr | None:
        if isinstance(p, Phi):
            return p.args[0]
        return sympy.S.Zero if p == sympy.S.Half else None


def dnorm(x: sympy.Expr) -> sympy.Expr:
    return sympy.exp(-(x**2) / 2) / sympy.sqrt(2 * sympy.pi)


def logit(p: sympy.Expr) -> sympy.Expr:
    return sympy.log(p / (1 - p))


def complement(p: sympy.Expr) -> sympy.Expr:
    """Return 1 - p, in a form whose logarithm stays simple."""
    return p.func(-p.args[0]) if isinstance(p, _Symmetric) else 1 - p


def indicator(condition: sympy.Basic) -> sympy.Expr:
    return sympy.Piecewise((1, condition), (0, True))


@lru_cache(maxsize=8_192)
def symbol(name: str) -> sympy.Symbol:
    """Return the symbol of a variable or a parameter."""
    return sympy.Symbol(name, real=True)


def value_symbol(name: str, kind: str, is_share: bool = False) -> sympy.Symbol:
    """Return a symbol that knows the values of a variable: real, positive, a count or a share."""
    sign = {"nonnegative" if kind == "count" else kind: True}
    return sympy.Symbol(name, **sign, **({"share": True} if is_share else {}))


def is_share(expr: sympy.Expr) -> bool:
    """Say whether an expression is the symbol of a variable that lies between 0 and 1."""
    return bool(expr.is_Symbol and expr.assumptions0.get("share"))


def marks(x: sympy.Symbol) -> list[sympy.Expr]:
    """Return four simple values that a variable takes."""
    if is_share(x):
        return [sympy.Rational(k, 8) for k in (4, 2, 6, 1)]
    return [sympy.Integer(k + bool(x.is_positive)) for k in range(4)]


FUNCTIONS = {
    "exp": sympy.exp,
    "log": sympy.log,
    "sqrt": sympy.sqrt,
    "expit": expit,
    "logit": logit,
    "Phi": Phi,
    "dnorm": dnorm,
}


class _Printer(StrPrinter):  # type: ignore[misc]
    def _print_Symbol(self, expr: sympy.Expr) -> str:
        name = str(expr.name)
        usual = re.fullmatch(r"P\(.*\)|[^\W\d][\w.:]*(\[\w+\][\w.:]*)*", name)
        is_coefficient = ":" not in name.partition(".")[0]  # As R_Y.M:T is, and a node a:b is not.
        return name if usual and (is_coefficient or name.startswith("P(")) else f"`{name}`"

    def _as_ordered_terms(self, expr: sympy.Expr, order: str | None = None) -> list[sympy.Expr]:
        """Order a long sum of monomials as sympy does, by their powers, but many times faster."""
        if len(expr.args) < 3 or not is_expanded(expr):
            return list(super()._as_ordered_terms(expr, order))
        names = sorted(symbols_in(expr), key=lambda s: s.name)

        def powers(term: sympy.Expr) -> list[int]:
            held = {s: int(k) for s, k in (x.as_base_exp() for x in term.as_coeff_mul()[1])}
            return [held.get(s, 0) for s in names]

        return sorted(expr.args, key=powers, reverse=True)

    def _print_Add(self, expr: sympy.Expr, order: str | None = None) -> str:
        if not is_expanded(expr):
            return str(super()._print_Add(expr, order))
        first, *others = map(self._print, self._as_ordered_terms(expr, order))
        return str(first) + "".join(f" - {x[1:]}" if x[0] == "-" else f" + {x}" for x in others)

    def _print_Mul(self, expr: sympy.Expr) -> str:
        number, factors = expr.as_coeff_mul()
        if not is_monomial(expr) or any(x.is_number for x in factors):
            return str(super()._print_Mul(expr))
        above, below = ([str(k)] if k > 1 else [] for k in (abs(number.p), number.q))
        for s, k in sorted((x.as_base_exp() for x in factors), key=lambda pair: pair[0].name):
            text = self._print(s) + (f"**{abs(k.p)}" if abs(k.p) > 1 else "")
            (above if k.p > 0 else below).append(text)
        top = ("-" if number.p < 0 else "") + ("*".join(above) or "1")
        return f"{top}/({'*'.join(below)})" if below[1:] else "/".join([top, *below])

    def _print_Exp1(self, expr: sympy.Expr) -> str:
        return "exp(1)"

    def _print_Piecewise(self, expr: sympy.Expr) -> str:
        condition = expr.args[0].cond
        if not condition.is_Relational or [piece.expr for piece in expr.args] != [1, 0]:
            return str(super()._print_Basic(expr))
        return f"({self._print(condition.lhs)} {condition.rel_op} {self._print(condition.rhs)})"


@lru_cache(maxsize=4_096, typed=True)
def write(expr: sympy.Expr) -> str:
    """Write an expression as a model file would."""
    return str(_Printer().doprint(expr)).replace("**", "^")
