"""Order the engines for a model with families. Each result that is yielded is true as it stands."""

import contextlib
import itertools
from collections.abc import Iterator
from dataclasses import replace
from typing import Any

from symident import budget
from symident.algebra import singular
from symident.algebra.analytic import FORMAL_ERROR
from symident.algebra.atoms import shortest
from symident.conditions import Condition, assumptions
from symident.densities import kinks, quantities
from symident.densities.domain import Values
from symident.densities.joint import NoClosedFormError
from symident.densities.quantities import Quantity
from symident.densities.strata import Stratum
from symident.errors import InputError, OutOfTimeError, UnsettledError
from symident.formula.steps import Algebraic, Step
from symident.formula.words import Writer
from symident.model.expressions import Mean, Parameter, leaves
from symident.model.functions import write
from symident.model.names import listing
from symident.model.queries import Query
from symident.model.spec import Spec
from symident.parametric import evidence, form, groebner, mechanisms, pairs, self_censoring, tails
from symident.parametric.combinations import combinations
from symident.parametric.problem import Problem
from symident.parametric.ranks import unseeded
from symident.parametric.self_censoring import SelfCensored
from symident.parametric.solution import Solution
from symident.parametric.solver import OFF_SURFACE
from symident.results import Counterexample, Result, Verdict
from symident.verifier import densities
from symident.verifier.laws import WrongError

_CANDIDATES = 48
_GROEBNER_SECONDS = 5
_MOST_CELLS = 8


def stages(problem: Problem, query: Query, result: Result, brief: bool = False) -> Iterator[Result]:
    """With `brief`, leave out what does not bear on the verdict."""
    if limits := problem.joint.domain.limits:
        result = replace(result, scope=f"{result.scope}; {listing(limits)}")
    wanted = quantities.quantity(problem.joint, query)
    fixed = _fixes(problem, wanted)
    if not fixed and (with_tails := problem.with_tails()):
        problem, fixed = with_tails, _fixes(with_tails, wanted)
    # A rank that leans on assumed completeness is not known to hold at almost every law.
    sure = problem.without_assumptions()
    is_local = fixed and _fixes(sure, wanted, assuming=False)
    if is_local:
        problem = sure
    ranks = problem.ranks
    whole = problem.evidence.complete or ranks.is_full
    result = replace(result, parameters=len(problem.truth), rank=ranks.rank if whole else None)
    result = replace(result, error_bound=0 if ranks.is_full else FORMAL_ERROR)
    yield result
    if is_local:
        engine = _settle(problem, query, wanted, replace(result, verdict=Verdict.LOCAL))
    elif fixed:
        engine = _settle_assuming(problem, query, wanted, result)
    elif not problem.evidence.complete and (hidden := _hidden(problem, query, wanted)):
        engine = _refute_by_censoring(problem, query, wanted, result, *hidden)
    elif fixed is False:
        engine = _refute(problem, query, wanted, result)
    else:
        engine = _settle(problem, query, wanted, result)
    for result in engine:
        yield result
    if brief:
        return
    if not ranks.is_full and not problem.given:
        result = replace(result, combinations=tuple(map(write, combinations(sure.solve()))))
        yield result
    spec = problem.joint.spec
    is_fixed = result.verdict not in (Verdict.NOT_IDENTIFIED, Verdict.UNDECIDED)
    if is_fixed and not spec.using and not spec.known:
        named = {s.name for block in wanted.blocks for s in block.parameters}
        yield form.without_families(problem.joint, query, named, result, problem.rng)


def _fixes(problem: Problem, wanted: Quantity, assuming: bool = True) -> bool | None:
    """Say whether the evidence to hand fixes a query locally; None if not shown either way."""
    reduced = problem.reduce(wanted)
    is_reached = reduced and (assuming or not problem.evidence.assumes(reduced[1]))
    if reduced and is_reached and problem.ranks.determine(reduced[0].blocks):
        return True
    return False if problem.moves(wanted) else None


def _settle_assuming(
    problem: Problem, query: Query, wanted: Quantity, result: Result
) -> Iterator[Result]:
    """The rank fixes the query only if some completeness condition holds."""
    reduced = problem.reduce(wanted)
    assert reduced is not None
    solution = problem.solve(reduced[0].blocks)
    if not solution.reaches_goals:
        raise UnsettledError(
            "If a completeness condition holds, the data leave only isolated values. That is an "
            "assumption, and even with it the equations were not shown to have one solution."
        )
    yield _proved(problem, query, solution, reduced[1], result)


def _settle(problem: Problem, query: Query, wanted: Quantity, result: Result) -> Iterator[Result]:
    yield result
    reduced = problem.reduce(wanted)
    if reduced is None:
        raise UnsettledError(
            f"{query.text} depends on the unrestricted law of {listing(wanted.unrestricted)}, "
            "which neither the graph nor the evidence was shown to identify. Ask for "
            "parameters, which may be identified without it."
        )
    solution = problem.solve(reduced[0].blocks)
    if solution.reaches_goals:
        yield _proved(problem, query, solution, reduced[1], result)
    elif result.verdict == Verdict.UNDECIDED:
        if (factor := problem.kink(wanted.blocks)) is not None:
            raise kinks.error(query.text, factor)
        bounds = f"between {len(problem.ranks.lower)} and {len(problem.ranks.upper)}"
        raise UnsettledError(
            f"The rank of the evidence lies {bounds}, which does not settle this."
            if wanted.faithful and not wanted.unrestricted
            else f"{query.text} has no closed form here, and not all of the parameters behind it "
            "were found. Ask for those."
        )
    elif pair := _certified(problem, query, pairs.twins(solution, unseeded())):
        yield replace(result, counterexample=pair, unique=False)
    elif unique := singular.available() and not solution.twins and _by_groebner(solution, problem):
        proved = _proved(problem, query, solution, reduced[1], result)
        yield replace(
            proved,
            formula=f"{query.text} takes one value over all complex solutions of the equations "
            "that `jacobian` prints (by a Groebner basis)",
            typed_conditions=(*assumptions(proved.typed_conditions), Condition(OFF_SURFACE)),
            exceptional=(),
            error_bound=singular.ERROR,
        )
    else:
        unsolved = sorted(
            {
                s.name
                for goal in solution.goals.values()
                for s in goal.free_symbols - solution.state.values.keys()
            }
        )
        if unique is None:
            result = replace(result, timed_out=True).noting("The Groebner basis ran out of time.")
        yield result.noting(
            f"The equations could not be solved for {listing(unsolved)}, and no second solution "
            "was found."
        )


def _by_groebner(solution: Solution, problem: Problem) -> bool | None:
    """Say whether a Groebner basis shows uniqueness; None if it ran out of time."""
    try:
        with budget.allow(min(_GROEBNER_SECONDS, budget.remaining() / 2)):
            return groebner.is_unique(solution, problem.rng)
    except OutOfTimeError:
        return None
    except UnsettledError:
        return False


def _refute(problem: Problem, query: Query, wanted: Quantity, result: Result) -> Iterator[Result]:
    """The evidence to hand leaves the query free. Show that all of it does, or say it may not."""
    partial = problem
    if not problem.evidence.complete:
        full = problem.with_evidence(evidence.from_full_law(problem.evidence))
        problem = full if full.moves(wanted) else problem
    refuted = replace(result, verdict=Verdict.NOT_IDENTIFIED, unique=False)
    if problem.evidence.complete:
        yield refuted
    pair = None
    if problem.evidence.complete or set(problem.joint.nuisance) & set(
        problem.joint.spec.indicators
    ):
        pair = _along_fibre(problem, query, wanted)
    if problem.evidence.complete:
        yield _illustrated(refuted, pair)
    elif pair:
        yield replace(result, counterexample=pair, unique=False).noting(
            "The two mechanisms were built to hide the difference. With others, the tails of the "
            "observed law may show it. `symident known-sets` lists what would settle the query."
        )
    else:
        titles = [
            b.title.removeprefix("log ")
            for b in partial.evidence.blocks
            if b.title.startswith("log P")
        ]
        drawn = f" ({listing(titles[-3:])})" if titles else ""
        yield result.noting(
            f"What was drawn from the observed law{drawn} has rank {len(partial.ranks.lower)} of "
            f"{len(partial.truth)} and does not determine this. The rest of the observed law may "
            "or may not. `symident known-sets` lists what would settle it."
        )


def _hidden(
    problem: Problem, query: Query, wanted: Quantity
) -> tuple[SelfCensored, Stratum | None] | None:
    """Return a variable whose indicator hides a change in the query, with the change's stratum."""
    joint = problem.joint
    held = {s for block in problem.given for s in block.parameters}
    for variable in self_censoring.self_censored(joint):
        if joint.spec.using or (joint.spec.known and variable.indicator in joint.tabled):
            continue
        if stratum := self_censoring.idle_stratum(variable, query):
            return variable, stratum
        hidden = self_censoring.hidden_parameters(variable, held)
        others = [s for s in problem.truth if s not in hidden]
        if hidden and problem.holding(others).moves(wanted):
            return variable, None
    return None


def _refute_by_censoring(
    problem: Problem,
    query: Query,
    wanted: Quantity,
    result: Result,
    variable: SelfCensored,
    stratum: Stratum | None,
) -> Iterator[Result]:
    spec = problem.joint.spec
    where = self_censoring.event(spec, stratum) if stratum else []
    refuted = replace(
        result, verdict=Verdict.NOT_IDENTIFIED, unique=False, rank=None, error_bound=0
    ).noting(variable.note(where))
    yield refuted
    if stratum and variable.name in problem.joint.nuisance and spec.nodes[variable.name].levels:
        pair = _verified(spec, query, *self_censoring.pair(variable, stratum, unseeded()))
    else:
        pair = _along_fibre(problem, query, wanted) if problem.moves(wanted) else None
    yield _illustrated(refuted, pair)


def _illustrated(refuted: Result, pair: Counterexample | None) -> Result:
    if pair is None:
        return refuted.noting("No exact pair of laws was found to illustrate this.")
    return replace(refuted, counterexample=pair)


def _along_fibre(problem: Problem, query: Query, wanted: Quantity) -> Counterexample | None:
    candidates = pairs.along_fibre(
        problem.facts, problem.blocks, problem.ranks, problem.truth, wanted.blocks, unseeded()
    )
    return _certified(problem, query, candidates)


def _certified(
    problem: Problem, query: Query, candidates: Iterator[tuple[Values, Values]]
) -> Counterexample | None:
    """Give candidate pairs their mechanisms, and return the first that the verifier accepts."""
    joint, spec = problem.joint, problem.joint.spec
    for pair in itertools.islice(candidates, _CANDIDATES):
        plain = {} if spec.using else mechanisms.plain(joint, spec.indicators)
        options: list[Any] = [(plain, plain)]
        if plain and not problem.evidence.complete:
            options = [mechanisms.equivalent(joint, *pair)]
        for both in filter(None, options):
            first, second = (
                {s.name: write(s.xreplace(joint.fixed).xreplace(values)) for s in joint.declared}
                | {name: write(expr) for name, expr in mechanism.items()}
                for values, mechanism in zip(pair, both, strict=True)
            )
            if verified := _verified(spec, query, first, second):
                return verified
    return None


def _verified(
    spec: Spec, query: Query, first: dict[str, str], second: dict[str, str]
) -> Counterexample | None:
    with contextlib.suppress(WrongError, UnsettledError, InputError):
        if values := densities.compare(spec, first, spec, second, query):
            return Counterexample(True, first, second, values)
    return None


def _definitions(problem: Problem, query: Query) -> list[str]:
    """State in the parameters a query that is not already written in them."""
    named = all(isinstance(leaf, Parameter) for _, expr in query.cells for leaf in leaves(expr))
    if query.law or named or len(query.cells) > _MOST_CELLS:
        return []
    try:
        cells = [(label, quantities.value(problem.joint, expr)) for label, expr in query.cells]
    except NoClosedFormError:
        means = any(isinstance(leaf, Mean) for _, expr in query.cells for leaf in leaves(expr))
        finite = ", and so does whether it is finite" if means else ""
        return [
            f"{query.text} follows from the model, with no closed form in the parameters{finite}"
        ]
    lines = [(label, write(shortest(expr))) for label, expr in cells]
    return [f"{label} = {text}" for label, text in lines if text.strip("`") != label]


def _proved(
    problem: Problem, query: Query, solution: Solution, steps: list[Step], result: Result
) -> Result:
    facts, solved = solution.needed()
    closing = [step for step in steps if isinstance(step, Algebraic)]
    found, ledger = problem.evidence, problem.evidence.systems.ledger
    if any(step.is_root for step in solved):  # The other root may have failed on any block.
        steps = steps + [step for reached in found.blocks.values() for step in reached]
    steps = ledger.with_support(
        [*steps, *(step for fact in facts for step in found.blocks.get(fact.block, ()))]
    )
    writer = Writer(ledger)
    remarks = [
        *dict.fromkeys(found.remarks[fact.block] for fact in facts if fact.block in found.remarks)
    ]
    # A parameter that is read off directly needs no name of its own.
    direct = {
        s.formula: s.symbol
        for s in solved
        if s.formula.is_Symbol and solution.used.get(s.formula) in facts
    }
    direct = {symbol: s for symbol, s in direct.items() if solution.used[symbol].equation.expr == s}
    lines = [line for step in steps for line in writer.lines(step)] + remarks
    for fact in facts:
        equation = fact.equation
        name = "" if fact.symbol in direct else f"{fact.symbol} = "
        known = ", which is known" * (fact.block in problem.given)
        lines.append(f"{name}{write(equation.expr)} is {equation.source}{known}")
    lines += [
        solution.line(replace(s, formula=s.formula.xreplace(direct)))
        for s in solved
        if s.formula not in direct
    ]
    lines += [line for step in closing for line in step.lines]
    lines += _definitions(problem, query)
    steps += closing
    assuming = solution.assuming.union(*(step.assuming for step in solved))
    conditions = [c for step in steps for c in writer.conditions(step)]
    factors = sorted(assuming - {OFF_SURFACE}, key=lambda factor: (len(factor), factor))
    conditions += [*map(Condition.nonzero, factors), *map(Condition, assuming & {OFF_SURFACE})]
    everywhere = bool(remarks) and query.text.lower() == "target"
    conditions = [] if everywhere else list(dict.fromkeys(conditions))
    result = replace(
        result,
        verdict=Verdict.of_formula(conditions, everywhere),
        unique=True,
        error_bound=0,
        formula="\n".join(remarks if everywhere else lines) or f"{query.text} is known",
        typed_conditions=tuple(conditions),
        exceptional=tuple(f"{c.expression} = 0" for c in conditions if c.expression),
    )
    return result.noting(tails.CAUTION) if remarks else result
