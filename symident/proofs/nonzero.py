"""Find and word the assumptions of a proof that keep expressions in the parameters from 0."""

from collections.abc import Iterable

import sympy
from sympy import Expr

from symident.algebra.atoms import tidy
from symident.certificates import texts
from symident.checker.families.domain import Domain
from symident.conditions import Condition, Kind
from symident.document.blocks import Math
from symident.model.query_text import Syntax
from symident.proofs.draft import Draft
from symident.proofs.expansions import maths
from symident.proofs.notation import in_prose


class Nonzero:
    def __init__(self, draft: Draft, domain: Domain) -> None:
        self.draft, self.domain = draft, domain
        self.parameters = {s.name: s for s in domain.parameters}

    @property
    def uncomputed(self) -> list[Condition]:
        return [c for c in self.draft.conditions if c.kind == Kind.OTHER][:1]

    def conditions(self, nonzero: Iterable[Expr]) -> list[Condition]:
        """Return the conditions that keep some expressions in the parameters from 0."""
        domain, names = self.domain, self.parameters
        stated = [
            (factor, c)
            for c in self.draft.conditions
            if c.kind == Kind.NONZERO and c.expression
            for whole in [texts.read(Syntax.of(c.expression, tuple(names)).text, names)]
            for factor in (whole, *domain.unsigned(whole))
        ]
        found = []
        for factor in {f for expr in set(nonzero) for f in domain.unsigned(expr)}:
            giving = [c for f, c in stated if f == factor or not domain.varies(f / factor)]
            found += giving[:1] or ([] if domain.excludes_zero(factor) else self.uncomputed)
        return found

    def word_slopes(self, squares: Expr) -> None:
        """State that a sum of squares is not 0 by naming what it squares."""
        unsigned = self.domain.unsigned
        stated = [c for c in self.conditions([squares]) if c.kind == Kind.NONZERO]
        if not squares.is_Add or len(stated) != 1 or len(unsigned(squares)) != 1:
            return
        powers = (f.as_base_exp() for term in squares.args for f in sympy.Mul.make_args(term))
        if not all(power.is_even or self.domain.sign(tidy(base)) > 0 for base, power in powers):
            return
        slopes = [sympy.Mul(*unsigned(term)) for term in squares.args]
        zeros = dict.fromkeys((x for x in slopes if x.is_Symbol), sympy.S.Zero)
        reduced = (x if x in zeros else sympy.Mul(*unsigned(x.xreplace(zeros))) for x in slopes)
        names = [maths(x) for x in sorted(set(reduced) - {0}, key=str)]
        if len(names) > 1 and Math("1") not in names:
            ending = " are not all 0" if names[2:] else " are not both 0"
            self.draft.wordings[stated[0]] = in_prose(names), ending
