"""Recheck a formula: run its steps on fresh random laws, and compare with the truth."""

import math
from fractions import Fraction
from functools import partial

import numpy as np

from symident import budget
from symident.algebra.rings import RATIONALS, Residues, to_fraction
from symident.certificates import steps, terms
from symident.certificates.steps import Mixture, Response, Step, System, Tilt
from symident.checker.exact import ExactLaw
from symident.checker.findings import WrongError
from symident.errors import InputError, UnsettledError
from symident.formula.derivation import Derivation
from symident.formula.evaluate import Evaluator
from symident.formula.known_odds import KnownOdds, Stratum
from symident.formula.trial import Trial
from symident.formula.words import LatexWriter, Writer
from symident.graphical import completeness
from symident.law.tensor.joint import TensorLaw
from symident.model import stand_ins
from symident.model.queries import Query, law_cells
from symident.model.query_reader import resolve
from symident.model.question import Question
from symident.model.spec import Spec
from symident.model.tables import Layout
from symident.results import Result, Verdict

_TRIALS = 2
_LARGEST_TABLE = 2_500


def check_formula(question: Question, result: Result) -> str:
    """Return what a result's steps prove. Raise `WrongError` or `UnsettledError` otherwise."""
    spec, query = question.spec, question.query
    formula = [steps.from_document(step) for step in result.steps]
    if any(isinstance(step, steps.Algebraic | steps.Known) for step in formula):
        raise UnsettledError(
            "part of this formula is known, or came from an algebraic search "
            "that only `check` can repeat."
        )
    derivation = _read(spec, query, formula)
    is_tilted = any(isinstance(step, Tilt) for step in formula)
    if is_tilted and not KnownOdds(spec).tables():
        raise WrongError("the known odds ratios contradict each other.")
    text, typed = Writer(derivation).text(formula, query)
    conditions = tuple(condition.text for condition in typed)
    is_assuming = any(_needs_completeness(derivation, step) for step in formula)
    if is_assuming and result.verdict == Verdict.GENERIC:
        raise WrongError("the result says generic, but its formula assumes completeness.")
    if conditions and result.verdict == Verdict.IDENTIFIED:
        raise WrongError("the result says identified, but its formula needs a condition.")
    if conditions and (question.knowledge.equations or spec.distributions):
        raise UnsettledError(
            "a condition under known equations or families can be rechecked only by `check`."
        )
    counts = _stand_ins(derivation, formula, result.verdict == Verdict.CONDITIONAL)
    stand_in = stand_ins.choose(spec.without_families(), query, counts)
    layout, rng = Layout(stand_in), np.random.default_rng()
    on_table = layout.count_cells(layout.observed) <= _LARGEST_TABLE
    for _ in range(_TRIALS):
        _run_steps(layout, derivation, formula, on_table)
        if on_table:
            _run_on_table(layout, query, formula, rng)
    latex = LatexWriter(derivation).text(formula, query)[0]
    if (text, conditions, latex) != (result.formula, result.conditions, result.latex):
        raise UnsettledError(
            "the steps are right, but the formula or conditions are not their wording."
        )
    standing = ""
    if spec.undeclared:
        standing = ", with a few levels standing in for each state space that is not finite"
    evidence = "the observed law and the known odds ratios," if is_tilted else "the observed law"
    return (
        f"the formula's steps use only {evidence} and give the true {query.text} "
        f"on {_TRIALS} random laws, in exact arithmetic{standing}."
    )


def _read(spec: Spec, query: Query, formula: list[Step]) -> Derivation:
    derivation = Derivation(spec)
    for number, step in enumerate(formula, 1):
        if not _well_formed(derivation, step) or derivation.support(step) is None:
            raise WrongError(f"step {number} uses something that is neither seen nor found.")
        if isinstance(step, System) and not _state_spaces_allow(derivation, step):
            raise WrongError(
                f"the declared state spaces make the condition of step {number} impossible."
            )
        derivation.add(step)
    if not derivation.covers(query):
        raise WrongError(f"the steps do not lead to {query.text}.")
    return derivation


def _needs_completeness(derivation: Derivation, step: Step) -> bool:
    """Say whether a step solves for a function of a variable that has no finite list of levels."""
    if not isinstance(step, System) or step.discharged:
        return False
    return not all(derivation.spec.nodes[name].levels for name in derivation.hidden(step))


def _stand_ins(derivation: Derivation, formula: list[Step], assuming: bool) -> dict[str, int]:
    """Give each first shadow enough levels, if it is a density or the verdict assumes as much."""
    nodes = derivation.spec.nodes
    counts = dict.fromkeys(derivation.spec.latents, 3)
    for step in (step for step in formula if isinstance(step, System) and step.shadows):
        cells = math.prod(len(nodes[name].levels) or 2 for name in derivation.hidden(step))
        shadow = derivation.spec.behind(step.shadows[0]).name
        if assuming or nodes[shadow].continuous:
            counts[shadow] = max(cells, counts.get(shadow, 2))
    return counts


def _state_spaces_allow(derivation: Derivation, step: System) -> bool:
    """A finite system is run. Any other must have a shadow, and a path to it, that is as rich."""
    if step.discharged:
        return bool(derivation.spec.distributions)
    return not _needs_completeness(derivation, step) or completeness.is_possible(derivation, step)


def _run_steps(layout: Layout, derivation: Derivation, formula: list[Step], on_table: bool) -> None:
    """Check each step modulo a prime, which needs no table of the observed law."""
    rng = np.random.default_rng()
    ring = Residues.random(rng)
    trial = Trial(derivation, TensorLaw(layout.tables, ring, ring.draw(rng, layout.size)))
    for number, step in enumerate(budget.track("Running the formula", formula), 1):
        if isinstance(step, steps.Identity | steps.OddsRatios) and not on_table:
            raise UnsettledError(f"the observed law is too large a table to run step {number} on.")
        if not trial.holds(step, rng):
            raise WrongError(f"step {number} gives a wrong value on a random law.")
        if isinstance(step, System) and trial.deficit(step):
            kind = UnsettledError if derivation.spec.undeclared else WrongError
            raise kind(
                f"the equations of step {number} have no unique solution at the levels tried."
            )


def _run_on_table(
    layout: Layout, query: Query, formula: list[Step], rng: np.random.Generator
) -> None:
    spec = layout.spec
    sizes = [len(spec.nodes[owner].levels) for owner in layout.owners]
    point = [Fraction(int(rng.integers(1, 2**40)), 2**40 * (k - 1)) for k in sizes]
    law = ExactLaw(layout, RATIONALS.array(point))
    margin, counts = law.margin(layout.observed)[..., None, None], layout.shape(spec.variables)
    table = {}
    for cell in layout.cells(layout.observed):
        shown = tuple(k if k < count else None for k, count in zip(cell, counts, strict=True))
        table[shown] = to_fraction(margin[cell][0, 0])
    evaluator = Evaluator(spec, formula, table, partial(_odds_ratio, law))
    try:
        cells = tuple(expr for _, expr in law_cells(spec, query.law)) if query.law else ()
        parts = cells or resolve(spec, query).parts
    except InputError:
        raise UnsettledError(
            f"{query.text} cannot be read with the levels that stand in."
        ) from None
    if query.constant is None and any(
        evaluator.value(part) != to_fraction(law.value(part)) for part in parts
    ):
        raise WrongError(f"the formula gives a wrong value of {query.text} on a random law.")


def _odds_ratio(law: ExactLaw, stratum: Stratum, level: int) -> Fraction:
    """A tilt's formula holds whatever the odds ratios are, so it is run with the law's own."""

    def cell(value: int, response: int) -> Fraction:
        levels = (*stratum.levels, (stratum.variable, value), (stratum.indicator, response))
        return to_fraction(law.probability(tuple((name, (k,)) for name, k in levels)))

    return cell(level, 1) * cell(0, 0) / (cell(level, 0) * cell(0, 1))


def _well_formed(derivation: Derivation, step: Step) -> bool:
    spec, shown = derivation.spec, set(derivation.parents)
    if isinstance(step, steps.Identity):
        has_subject = bool(step.left.targets or step.left.treatments)
        return has_subject and terms.named(step.left) | terms.named(step.right) <= shown
    if isinstance(step, Tilt):
        named = {step.variable, *step.given, *dict(step.at)}
        return named <= shown and {step.indicator, *step.seen, *step.weights} <= {*spec.indicators}
    proxies = set(spec.proxied) if isinstance(step, Response) else set()
    allowed = {key: set(spec.variables) for key in ("targets", "given", "strata")}
    allowed |= {"nodes": shown, "shadows": shown | proxies}
    fields = {k: v for k, v in vars(step).items() if k not in ("discharged", "assumed")}
    groups = {k: (v,) if isinstance(v, str) else v for k, v in fields.items()}
    distinct = [name for key, names in groups.items() if key != "weights" for name in names]
    if isinstance(step, Response | Mixture) and step.indicator in spec.indicators:
        distinct += [
            parent for parent in derivation.parents[step.indicator] if parent in spec.variables
        ]
    known = all(
        set(names) <= allowed.get(key, set(spec.indicators)) for key, names in groups.items()
    )
    has_subject = () not in (groups.get("targets"), groups.get("nodes"))
    return known and has_subject and len(set(distinct)) == len(distinct)
