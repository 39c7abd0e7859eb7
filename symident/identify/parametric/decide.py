"""Order the engines for a model with families. Each result that is yielded is true as it stands."""

from collections.abc import Iterator
from dataclasses import replace

from symident import budget
from symident.algebra import singular
from symident.algebra.analytic import FORMAL_ERROR
from symident.algebra.atoms import shortest
from symident.conditions import Condition, assumptions
from symident.errors import OutOfTimeError, UnsettledError
from symident.formula.steps import Algebraic, Step
from symident.formula.words import Writer
from symident.identify.parametric import criss_cross_tails, functional_form, groebner, pairs, refute
from symident.identify.parametric.combinations import combinations
from symident.identify.parametric.ranks import unseeded
from symident.identify.parametric.solved import SolvedSystem
from symident.identify.parametric.solver import OFF_SURFACE
from symident.identify.parametric.system import EquationSystem
from symident.law.closed_form import kinks, quantities
from symident.law.closed_form.joint import NoClosedFormError
from symident.law.closed_form.quantities import Quantity
from symident.model.expressions import Parameter, averaged_variable, leaves
from symident.model.functions import write
from symident.model.names import listing
from symident.model.queries import Query
from symident.results import Result, Verdict

_GROEBNER_SECONDS = 5
_MOST_CELLS = 8


def stages(
    problem: EquationSystem, query: Query, result: Result, brief: bool = False
) -> Iterator[Result]:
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
    elif hiding := refute.hiding(problem, query, wanted):
        engine = refute.by_mechanism(problem, query, wanted, result, hiding)
    elif fixed is False:
        engine = refute.by_rank(problem, query, wanted, result)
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
        yield functional_form.without_families(problem.joint, query, named, result, problem.rng)


def _fixes(problem: EquationSystem, wanted: Quantity, assuming: bool = True) -> bool | None:
    """Say whether the evidence to hand fixes a query locally; None if not shown either way."""
    reduced = problem.reduce(wanted)
    is_reached = reduced and (assuming or not problem.evidence.assumes(reduced[1]))
    if reduced and is_reached and problem.ranks.determine(reduced[0].blocks):
        return True
    return False if problem.moves(wanted) else None


def _settle_assuming(
    problem: EquationSystem, query: Query, wanted: Quantity, result: Result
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


def _settle(
    problem: EquationSystem, query: Query, wanted: Quantity, result: Result
) -> Iterator[Result]:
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
            if wanted.determines_parts and not wanted.unrestricted
            else f"{query.text} has no closed form here, and not all of the parameters behind it "
            "were found. Ask for those."
        )
    elif pair := refute.certified(problem, query, pairs.twins(solution, unseeded())):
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


def _by_groebner(solution: SolvedSystem, problem: EquationSystem) -> bool | None:
    """Say whether a Groebner basis shows uniqueness; None if it ran out of time."""
    try:
        with budget.allow(min(_GROEBNER_SECONDS, budget.remaining() / 2)):
            return groebner.is_unique(solution, problem.rng)
    except OutOfTimeError:
        return None
    except UnsettledError:
        return False


def _definitions(problem: EquationSystem, query: Query) -> list[str]:
    """State in the parameters a query that is not already written in them."""
    named = all(isinstance(leaf, Parameter) for _, expr in query.cells for leaf in leaves(expr))
    if query.law or named or len(query.cells) > _MOST_CELLS:
        return []
    try:
        cells = [(label, problem.joint.value(expr)) for label, expr in query.cells]
    except NoClosedFormError:
        means = any(averaged_variable(leaf) for _, expr in query.cells for leaf in leaves(expr))
        finite = ", and so does whether it is finite" if means else ""
        return [
            f"{query.text} follows from the model, with no closed form in the parameters{finite}"
        ]
    lines = [(label, write(shortest(expr))) for label, expr in cells]
    return [f"{label} = {text}" for label, text in lines if text.strip("`") != label]


def _proved(
    problem: EquationSystem, query: Query, solution: SolvedSystem, steps: list[Step], result: Result
) -> Result:
    facts, solved = solution.needed()
    closing = [step for step in steps if isinstance(step, Algebraic)]
    found, derivation = problem.evidence, problem.evidence.systems.derivation
    if any(step.is_root for step in solved):  # The other root may have failed on any block.
        steps = steps + [step for reached in found.blocks.values() for step in reached]
    steps = derivation.with_support(
        [*steps, *(step for fact in facts for step in found.blocks.get(fact.block, ()))]
    )
    writer = Writer(derivation)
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
    return result.noting(criss_cross_tails.CAUTION) if remarks else result
