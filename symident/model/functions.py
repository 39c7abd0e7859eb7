"""The functions of the model language that sympy lacks, and expressions written back in it."""

import re
from typing import Any

import sympy
from sympy.printing.str import StrPrinter


class _Symmetric(sympy.Function):  # type: ignore[misc]
    """A distribution function with F(-x) = 1 - F(x)."""

    is_positive = True


class expit(_Symmetric):
    @classmethod
    def eval(cls, x: Any) -> Any:
        odds = sympy.exp(x) if x.is_number else x
        return odds / (1 + odds) if x.is_number and odds.is_Rational else None

    def fdiff(self, argindex: int = 1) -> Any:
        return self * expit(-self.args[0])

    def _eval_rewrite_as_exp(self, x: Any, **_: Any) -> Any:
        return 1 / (1 + sympy.exp(-x))


class Phi(_Symmetric):
    @classmethod
    def eval(cls, x: Any) -> Any:
        return sympy.S.Half if x.is_zero else None

    def fdiff(self, argindex: int = 1) -> Any:
        return dnorm(self.args[0])


class probit(sympy.Function):  # type: ignore[misc]
    """The inverse of Phi."""

    @classmethod
    def eval(cls, p: Any) -> Any:
        return p.args[0] if isinstance(p, Phi) else sympy.S.Zero if p == sympy.S.Half else None


def dnorm(x: Any) -> Any:
    return sympy.exp(-(x**2) / 2) / sympy.sqrt(2 * sympy.pi)


def logit(p: Any) -> Any:
    return sympy.log(p / (1 - p))


def complement(p: Any) -> Any:
    """Return 1 - p, in a form whose logarithm stays simple."""
    return p.func(-p.args[0]) if isinstance(p, _Symmetric) else 1 - p


def indicator(condition: Any) -> Any:
    return sympy.Piecewise((1, condition), (0, True))


def symbol(name: str) -> Any:
    """Return the symbol of a variable or a parameter."""
    return sympy.Symbol(name, real=True)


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
    def _print_Symbol(self, expr: Any) -> str:
        name = str(expr.name)
        usual = re.fullmatch(r"P\(.*\)|[^\W\d][\w.:]*(\[\w+\][\w.:]*)*", name)
        is_coefficient = ":" not in name.partition(".")[0]  # As R_Y.M:T is, and a node a:b is not.
        return name if usual and (is_coefficient or name.startswith("P(")) else f"`{name}`"

    def _print_Exp1(self, expr: Any) -> str:
        return "exp(1)"

    def _print_Piecewise(self, expr: Any) -> str:
        condition = expr.args[0].cond
        if not condition.is_Relational or [piece.expr for piece in expr.args] != [1, 0]:
            return str(super()._print_Basic(expr))
        return f"({self._print(condition.lhs)} {condition.rel_op} {self._print(condition.rhs)})"


def write(expr: Any) -> str:
    """Write an expression as a model file would."""
    return str(_Printer().doprint(expr)).replace("**", "^")
