"""Test the rank at the model's `[values]`, and say what standard errors to expect there."""

from collections.abc import Iterator
from dataclasses import replace
from typing import Any

from symident.algebra import analytic
from symident.algebra.closed_forms import is_zero
from symident.algebra.spans import is_nonzero
from symident.errors import InputError, UnsettledError
from symident.formula.steps import Algebraic
from symident.formula.words import Writer
from symident.identify.parametric.ranks import Ranks
from symident.identify.parametric.system import EquationSystem
from symident.law.closed_form import quantities
from symident.law.closed_form.domain import Values
from symident.law.closed_form.joint import ClosedFormLaw
from symident.model.names import listing
from symident.model.query_reader import read_query
from symident.results import Result, Verdict
from symident.verifier import densities

_NO_SECOND_LAW = "No second law was shown to fit the data of these values"


def read_point(joint: ClosedFormLaw) -> Values:
    """Return the values of the free parameters, having checked that they are a law of the model."""
    if not joint.spec.values:
        raise InputError('--at-values needs a [values] table in the model file, such as b = "1/2".')
    values = densities.read_parameters(joint, joint.spec.values, "[values]")
    for s, expr in joint.fixed.items():
        if not is_zero(values[s] - expr.xreplace(values)):
            raise InputError(f"The value of {s} under [values] contradicts the known equations.")
    values = {s: values[s] for s in joint.parameters}
    if broken := joint.domain.violated(values):
        raise InputError(f"At these [values], {broken} is not positive. Correct them.")
    return values


def stages(
    problem: EquationSystem, values: Values, result: Result, sample_size: int
) -> Iterator[Result]:
    joint = problem.joint
    # A step with a condition holds at almost every law, and perhaps not at this one.
    writer = Writer(problem.evidence.systems.derivation)
    reached = problem.evidence.blocks
    blocks = [
        b
        for b in problem.blocks
        if not any(map(writer.conditions, writer.derivation.with_support(reached.get(b, ()))))
    ]
    generic = Ranks.at(problem.truth, problem.rng).plus(blocks)
    ranks = Ranks.at(values, problem.rng, generic=False).plus(blocks)
    whole = problem.evidence.complete or ranks.is_full
    report: dict[str, Any] = {
        "rank": ranks.rank if whole else None,
        "generic_rank": result.rank,
        "generic_verdict": result.verdict,
    }
    result = replace(
        result,
        rank=report["rank"],
        at_values=report,
        scope=f"{result.scope}; the rank is at the given values",
    )
    if len(ranks.lower) < len(generic.lower):
        movable = [s.name for s in ranks.movable() if s not in generic.movable()]
        drop = (
            f"falls from {len(generic.lower)} to {ranks.rank}"
            if ranks.rank is not None
            else "could not be shown to hold"
        )
        part = "" if whole else " of the part of the observed law that was compiled"
        blind = listing(movable) or "the parameters"
        remark = f" To first order it cannot see some changes in {blind}."
        yield _withdrawn(joint, result, f"At these values the rank{part} {drop}", remark)
        return
    if result.verdict == Verdict.NOT_IDENTIFIED:
        result = _refuted_here(problem, ranks, result)
    elif result.verdict == Verdict.UNDECIDED and result.counterexample:
        result = _withdrawn(joint, result, _NO_SECOND_LAW)
    elif result.verdict != Verdict.UNDECIDED:
        result = _proved_here(problem, values, generic, result)
    yield result
    if not ranks.is_full or joint.spec.using:
        return
    if joint.nuisance or len(problem.known) < len(problem.given):
        reason = (
            f"a family for {listing(joint.nuisance)}"
            if joint.nuisance
            else "all that is known to be parameters"
        )
        yield result.noting(f"Standard errors need {reason}.")
        return
    from symident.identify.parametric.information import standard_errors

    unknown = [s for s in values if s not in problem.known]
    errors = standard_errors(joint, values, unknown, sample_size) if unknown else {}
    weak = [s.name for s in unknown if errors[s.name] > max(1, abs(values[s]))]
    result = replace(
        result,
        at_values=report | {"sample_size": sample_size, "standard_errors": errors, "weak": weak},
    )
    warning = (
        f"Weakly identified: with {sample_size:,} units, expect standard errors above 1, and above "
        f"the value itself, for {listing(weak)}."
    )
    yield result.noting(warning) if weak else result


def _refuted_here(problem: EquationSystem, ranks: Ranks, result: Result) -> Result:
    """Where the rank is the generic one the fibre is smooth, so what moves along it is free."""
    joint = problem.joint
    wanted = quantities.quantity(joint, read_query(joint.spec, result.query))
    smooth = problem.evidence.complete and len(ranks.lower) == len(problem.ranks.upper)
    if not (smooth and wanted.determines_parts and ranks.determine(wanted.blocks) is False):
        return _withdrawn(joint, result, _NO_SECOND_LAW)
    note = "The query moves at these values too. The pair of laws is an example at other values."
    return result.noting(note) if result.counterexample else result


def _proved_here(problem: EquationSystem, values: Values, generic: Ranks, result: Result) -> Result:
    """Test a proof's conditions at a point. `generic` has the rows that need no condition."""
    joint = problem.joint
    if result.verdict == Verdict.IDENTIFIED and not result.conditions:
        return result
    untested = []
    for condition in result.typed_conditions:
        holds = _is_nonzero(joint, condition.expression, values) if condition.expression else None
        if holds is False:
            reason = f"These values break the condition that {condition.text}"
            return _withdrawn(joint, result, reason)
        if holds is None:
            untested.append(condition.text)
    reduced = problem.reduce(quantities.quantity(joint, read_query(joint.spec, result.query)))
    if reduced is not None:
        wanted, steps = reduced
        writer = Writer(problem.evidence.systems.derivation)
        conditional = any(
            step.conditions if isinstance(step, Algebraic) else writer.conditions(step)
            for step in [
                *(s for s in steps if isinstance(s, Algebraic)),
                *writer.derivation.with_support([s for s in steps if not isinstance(s, Algebraic)]),
            ]
        )
        if conditional or (
            problem.ranks.determine(wanted.blocks) and not generic.determine(wanted.blocks)
        ):
            reason = "The query needs a system whose solvability was not tested at these values"
            return _withdrawn(joint, result, reason)
    return (
        result.noting(f"Not tested at these values: {listing(untested)}.") if untested else result
    )


def _is_nonzero(joint: ClosedFormLaw, text: str, values: Values) -> bool | None:
    """Say whether an expression is certainly not zero at a point; None if it cannot be read."""
    try:
        ((_, expr),) = read_query(joint.spec, text).cells
        return is_nonzero(analytic.ball(joint.value(expr).xreplace(values)))
    except (InputError, UnsettledError):
        return None


def _withdrawn(joint: ClosedFormLaw, result: Result, reason: str, remark: str = "") -> Result:
    withdrawn = f"the verdict for almost every law ({result.verdict})"
    if result.verdict == Verdict.UNDECIDED:
        withdrawn = "what was found at other laws"
    return replace(
        result,
        verdict=Verdict.UNDECIDED,
        unique=None,
        formula=None,
        typed_conditions=(),
        exceptional=(),
        counterexample=None,
        functional_form=None,
        combinations=(),
        notes=joint.spec.notes,
    ).noting(f"{reason}, so {withdrawn} does not apply.{remark}")
