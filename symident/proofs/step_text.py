"""One step of a formula from the graph, in words: its independences, its lemma and its equation.

The independences are the very ones that the checker tests, from `checker.graph.reasons`.
"""

import math
from collections.abc import Sequence
from dataclasses import replace

from symident.certificates import steps, terms
from symident.certificates.steps import Independence, Step, System
from symident.checker.graph.reasons import Factorisation
from symident.checker.separation import ancestors
from symident.conditions import Condition
from symident.document.blocks import Block, Display, Items, Math, Paragraph, Text
from symident.formula.derivation import Derivation
from symident.formula.lines import Lines
from symident.formula.words import Writer
from symident.model.expressions import Expr, Names, Sum, Term
from symident.proofs import restrictions
from symident.proofs.draft import Draft
from symident.proofs.notation import Notation, elided, ended, in_prose


class StepText:
    """Words the steps of one derivation, with the references of one draft."""

    def __init__(self, draft: Draft, derivation: Derivation) -> None:
        self.draft, self.derivation, self.spec = draft, derivation, derivation.spec
        self.notation = Notation(self.spec, derivation)
        self.graph = Factorisation(self.spec)
        self.lines = Lines(derivation)
        self._tables: dict[tuple[Expr, frozenset[Names], int], Condition] = {}
        self._mediated: set[Names] = set()

    def subject(self, step: Step) -> Text:
        """Return what a step finds."""
        if isinstance(step, steps.OddsRatios | steps.ShadowedOdds | steps.AtRandom):
            return self.notation.law(step.nodes)
        if isinstance(step, steps.ByPattern):
            return self.notation.tree(Term(step.nodes, (), step.at))
        if isinstance(step, steps.Deduced):
            return "some independences"
        if isinstance(step, steps.Algebraic):
            return "entries found by algebra"
        return self.notation.tree(self.lines.of(step)[-1].left)

    def blocks(self, step: Step, sources: str) -> list[Block]:
        """Tell a step. `sources` says where the terms that it uses come from."""
        match step:
            case steps.Response() | steps.Mixture() | steps.Block() if self.is_system(step):
                return self._system(step, sources)
            case steps.Tilt():
                return self._tilt(step, sources)
            case steps.OddsRatios():
                return self._odds_ratios(step)
            case steps.ShadowedOdds():
                return self._shadowed_odds(step)
            case steps.Deduced():
                return restrictions.deduced(self.draft, step)
            case steps.ByPattern():
                return restrictions.borrowed(self.draft, step)
            case steps.AtRandom():
                return restrictions.at_random(self.draft, step)
            case steps.Algebraic(lines):
                return [Paragraph("Solving the equations of the observed law gives:"), Items(lines)]
            case steps.Identity(left) if left.treatments:
                return self._mediation(step, sources)
            case steps.Identity(left) if left.do:
                return self._intervention(step, sources)
        (line,) = self.lines.of(step)
        right = line.right
        if line.kind == "scaled":
            opening = self._opening(step)
            formula = self.notation.proportion(line.left, right)
            scaled = "as a function of ", self.notation.listing(line.left.targets), ". "
            return _around(opening, formula, (scaled, _on_the_right(sources)), ",")
        spare = terms.free(right).difference(line.left.nodes)
        anywhere = ("Any value of ", self.notation.listing(spare), " will do. ") if spare else ""
        formula = self.notation.equation(line.left, right)
        return _around(self._opening(step), formula, (anywhere, _on_the_right(sources)))

    def is_system(self, step: Step) -> bool:
        return isinstance(step, System) and bool(self.derivation.hidden(step))

    def independences(self, step: Step) -> Text:
        claims = elided(self.graph.reasons(step).independences, _names_in, Independence((), ()))
        return in_prose([self._independence(claim) for claim in claims])

    def _independence(self, claim: Independence) -> Text:
        if not claim.left:
            return "..."
        return self.notation.independence(claim.left, claim.right, claim.given)

    def _because(self, step: Step) -> Text:
        """Return the sentences that give a step's independences, in any weighted law."""
        claims = self.independences(step)
        weights: Names = getattr(step, "weights", ())
        if not weights:
            is_drawn = all(map(self.graph.holds, self.graph.reasons(step).independences))
            source = "The graph gives " if is_drawn else "The model's restrictions give "
            return (source, claims, ". ") if claims else ""
        several = len(weights) > 1
        dividing: Text = (
            f"Divide the law by the response {'probabilities' if several else 'probability'} of ",
            self.notation.listing(weights),
            f". That removes the edges into {'them' if several else 'it'}, and keeps every other "
            f"factor ({self.draft.cite('weighting')}). ",
        )
        return (dividing, "The new graph gives ", claims, ". ") if claims else dividing

    def _opening(self, step: Step) -> Text:
        if isinstance(step, steps.Product) or self._is_whole_product(step):
            return f"By {self._factorisation()},"
        because = self._because(step)
        if isinstance(step, steps.KeptOdds):
            return because, f"So by {self.draft.cite('kept-odds')},"
        if isinstance(step, steps.Identity):
            rule = "with the chain rule," if because else f"by {self._factorisation()},"
            return (because, f"So {rule}") if because else rule[0].upper() + rule[1:]
        return because, "So"

    def _is_whole_product(self, step: Step) -> bool:
        """Say whether a weighted table is the factorisation itself, with some factors divided."""
        if not isinstance(step, steps.Conditional) or not step.weights:
            return False
        is_closed = self.derivation.divisors(step) <= {*step.targets, *step.weights}
        return is_closed and step.seen == step.weights and not step.given

    def _factorisation(self) -> str:
        if not self.spec.latents:
            return self.draft.factorisation
        return f"{self.draft.factorisation} and {self.draft.cite('factorisation')}"

    def _system(self, step: System, sources: str) -> list[Block]:
        system, *rest = self.lines.of(step)
        lemma = self.draft.cite(self.graph.reasons(step).lemma)
        each = (", for each ", self.notation.vector(system.each)) if system.each else ""
        opening = self._because(step), f"So by {lemma}", each, ","
        unknown = self.notation.tree(system.left)
        to_hand: Text = "Every term but ", unknown, f" is {sources}. "
        if isinstance(step, steps.Mixture):
            to_hand = (
                f"The right side is observed. By {self._factorisation()}, the coefficients follow "
                f"from what is {sources}. "
            )
        closing = to_hand, self._uniqueness(step)
        blocks = _around(opening, self.notation.equation(system.side, system.right), closing)
        for line in rest:
            blocks.append(Display([ended(self.notation.equation(line.left, line.right), ".")]))
        return blocks

    def _uniqueness(self, step: System) -> Text:
        then = " Then" if isinstance(step, steps.Block) else ""
        needed = self.conditions(step)
        by = self.draft.assumptions(needed) if needed else "the result's conditions"
        if any(condition in self.draft.implied for condition in needed):
            by += ", since a table and its transpose have the same rank"
        if not step.discharged:
            return f"By {by}, no other function solves these equations.{then}"
        cause, effect = self.spec.ordered(self.derivation.hidden(step) + step.shadows)
        return (
            "In their coefficients, only the family of ",
            self.notation.nodes([effect]),
            " joins it to ",
            self.notation.nodes([cause]),
            f". So by {by} and {self.draft.cite('exponential-completeness')}, no other "
            f"function solves these equations.{then}",
        )

    def conditions(self, step: Step) -> list[Condition]:
        """Return those of the result's conditions that a step needs, and word them."""
        stated = self.draft.conditions
        by_meaning = {replace(each, text=""): each for each in stated}
        needed = [
            each if each in stated else by_meaning[replace(each, text="")]
            for each in Writer(self.derivation).conditions(step)
            if replace(each, text="") in by_meaning
        ]
        if needed and isinstance(step, System) and not step.discharged:
            self.draft.wordings[needed[0]] = self._solvable(step, needed[0])
        return needed

    def _solvable(self, step: System, condition: Condition) -> Text:
        notation, spec = self.notation, self.spec
        hidden, strata = self.derivation.hidden(step), self.derivation.strata(step)
        coefficients = self.lines.coefficients(step)
        table = notation.tree(coefficients, hidden)
        rows, shadows = notation.vector(hidden), notation.vector(step.shadows)
        opening = ("For each ", notation.vector(strata), ", the") if strata else "The"
        count = math.prod(map(spec.level_count, hidden))
        sides = frozenset([hidden, spec.ordered(step.shadows)])
        first = self._tables.setdefault((coefficients, sides, count), condition)
        if count and first != condition:
            self.draft.implied[condition] = first
        claim: Text = (
            (" function ", table, " is complete in ", shadows, ": only the zero function of "),
            (rows, " sums to zero against it at every ", shadows),
        )
        if count:
            claim = " table ", table, ", with a row for each ", rows, f", has rank {count}"
        if count == 2 and isinstance(coefficients, Term):
            units = notation.nodes(dict(coefficients.pins), dict(coefficients.pins))
            claim = claim, ". That is, ", rows, " and ", shadows, " are dependent where ", units
        legend = [
            (". ", notation.nodes([name]), " is ", notation.nodes([spec.proxied[name]]), _PROXY)
            for name in step.shadows
            if name in spec.proxied
        ]
        return opening, claim, *legend

    def _tilt(self, step: steps.Tilt, sources: str) -> list[Block]:
        known, odds = self.lines.of(step)
        level = 1 - self.spec.nodes[step.indicator].seen
        tilt = "that ratio" if level else "its reciprocal"
        first = self.notation.nodes([step.variable], {step.variable: 0})
        opening = (
            (f"{self.draft.knowledge} gives ", self.notation.tree(known.left)),
            (", the odds ratio of each level of ", self.notation.nodes([step.variable])),
            (" against ", first, ". ", self._because(step)),
            (f"By {self.draft.cite('known-tilt')}, with ", Math("t"), f" {tilt},"),
        )
        pins = dict(odds.left.pins) | {step.indicator: level}
        against = terms.over(replace(odds.left, pins=tuple(pins.items())), odds.left)
        formula = self.notation.equation(against, odds.right)
        return _around(opening, formula, f"Each probability on the right is {sources}.")

    def _odds_ratios(self, step: steps.OddsRatios) -> list[Block]:
        opening = self._because(step), f"So {self.draft.cite('no-self-censoring')} applies"
        lines = self.lines.of(step)
        if lines[0].kind == "text":
            return [Paragraph((opening, ", and gives this law from the observed one."))]
        formulas = [self.notation.equation(line.left, line.right) for line in lines]
        shown = [ended(formula, ",") for formula in formulas[:-1]] + [ended(formulas[-1], ".")]
        closing = "Each right side holds only what is observed, or found on an earlier line."
        return [Paragraph((opening, ":")), Display(shown), Paragraph(closing)]

    def _shadowed_odds(self, step: steps.ShadowedOdds) -> list[Block]:
        needed, lines = self.conditions(step), self.lines.of(step)
        by = self.draft.assumptions(needed) if needed else "the result's conditions"
        opening = self._because(step), f"So {self.draft.cite('self-censoring')} applies, and"
        systems = [self.notation.equation(x.side, x.right) for x in lines if x.kind == "solves"]
        closing = f"By {by}, no other functions solve these. The lemma then gives this law."
        shown = [ended(formula, ",") for formula in systems[:-1]] + [ended(systems[-1], ".")]
        return [Paragraph(opening), Display(shown), Paragraph(closing)]

    def _mediation(self, step: steps.Identity, sources: str) -> list[Block]:
        notation, (treatment, mediator) = self.notation, step.left.do
        direct, indirect = step.left.treatments
        paths = [
            (
                "without the edges out of ",
                notation.nodes(claim.treatments),
                ", ",
                self._independence(claim),
            )
            for claim in self.graph.reasons(step).independences
        ]
        because: Text = "Likewise"
        if step.left.nodes not in self._mediated:
            blocked = "The back-door paths are blocked: ", paths[0], "; and ", paths[1]
            because = blocked, f". So by {self.draft.cite('mediation')}"
        self._mediated.add(step.left.nodes)
        opening = (
            (because, ", the law of ", notation.nodes(step.left.given)),
            (" under ", notation.nodes([treatment], {treatment: direct})),
            (", with ", notation.nodes([mediator]), " as under "),
            (notation.nodes([treatment], {treatment: indirect}), ", is"),
        )
        formula = notation.equation(replace(step.left, do=()), step.right)
        return _around(opening, formula, _on_the_right(sources))

    def _intervention(self, step: steps.Identity, sources: str) -> list[Block]:
        left, notation = step.left, self.notation
        joint = replace(left, targets=self.spec.ordered(left.targets + left.given), given=())
        truncated = terms.pinned(self._truncated(joint), left.pins)
        definition, lemma = notation.equation(joint, truncated), self.draft.cite("intervention")
        if truncated == step.right and not left.given:
            return _around(f"By {lemma},", definition, _on_the_right(sources))
        dividing = "Divide by its sum over ", notation.listing(left.targets), ". "
        spare = terms.free(step.right).difference(left.nodes)
        anywhere = ("Any value of ", notation.listing(spare), " will do. ") if spare else ""
        opening = (
            dividing if left.given else "",
            f"Expand each probability on the right below by {self.draft.factorisation}. The "
            "factors that sum to 1 drop out, equal terms cancel, and the same is left. So",
        )
        formula = notation.equation(left, step.right)
        return [
            Paragraph(f"By {lemma},"),
            Display([ended(definition, ".")]),
            *_around(opening, formula, (anywhere, _on_the_right(sources))),
        ]

    def _truncated(self, law: Term) -> Expr:
        parents = {
            name: () if name in law.do else node.parents for name, node in self.spec.nodes.items()
        }
        nodes = self.spec.ordered(ancestors(parents, law.targets).difference(law.do))
        product = terms.times(*(Term((name,), parents[name]) for name in nodes))
        summed = tuple(name for name in nodes if name not in law.targets)
        return Sum(summed, product) if summed else product


_PROXY = ' as it stands in the data, with "missing" as a further value'


def _names_in(claim: Independence) -> Names:
    return flattened([claim.left, claim.right, claim.given])


def flattened(groups: Sequence[Names]) -> Names:
    """Return groups of names as they are printed, in a row that `runs` can compare."""
    return tuple(name for group in groups for name in (*elided(group, lambda n: (n,), ""), "|"))


def _on_the_right(sources: str) -> str:
    return f"Each term on the right is {sources}."


def _around(opening: Text, formula: Math, closing: Text, mark: str = ".") -> list[Block]:
    return [Paragraph(opening), Display([ended(formula, mark)]), Paragraph(closing)]
