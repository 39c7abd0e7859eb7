"""Settle whether a locally identified query is unique."""

from collections.abc import Iterator
from dataclasses import replace
from fractions import Fraction

from symident import budget
from symident.algebra import singular
from symident.errors import OutOfTimeError, UnsettledError
from symident.formula import steps
from symident.formula.derivation import Derivation
from symident.formula.words import LatexWriter, Writer
from symident.graphical.rules import Rules
from symident.identify.finite.rank import Rank
from symident.identify.finite.twins import ROUNDS, find_twin
from symident.identify.finite.uniqueness import Proof, Uniqueness
from symident.results import Result, Verdict


def settle(
    result: Result, uniqueness: Uniqueness, rank: Rank, irreducible: bool
) -> Iterator[Result]:
    """Try to prove a locally identified query unique, or to find a second value for it."""
    evidence, query, derivation = (
        uniqueness.evidence,
        uniqueness.query,
        uniqueness.systems.derivation,
    )
    if irreducible and (proof := uniqueness.by_identities()):
        yield proved(result, derivation, proof)
        return

    def twin(rounds: range) -> Result | None:
        pair = query.determines_parts and find_twin(
            evidence, query, rank, uniqueness.held_outright, rounds, uniqueness.rng
        )
        return replace(result, counterexample=pair, unique=False) if pair else None

    if refuted := twin(range(2)):
        yield refuted
        return
    reason = "Install Singular, so that a Groebner basis can be tried." if irreducible else ""
    if irreducible and singular.available():
        try:
            # A longer search for a twin follows, so the basis may not take all of the time.
            with budget.allow(0.8 * budget.remaining()):
                proof = uniqueness.by_groebner()
            if proof:
                yield proved(result, derivation, proof)
                return
            reason = (
                "A Groebner basis leaves complex solutions with other values, which may be valid "
                "at some laws."
            )
        except UnsettledError as error:
            reason = str(error)
        except OutOfTimeError:
            result = replace(result, timed_out=True)
            reason = "The Groebner basis ran out of time; a longer time-out may settle it."
    unsettled = (
        f"No linear identity gave the query, and no second valid solution was found. {reason}"
    )
    yield result.noting(unsettled.strip())
    if refuted := twin(range(2, ROUNDS)):
        yield refuted


def from_graph(
    result: Result, rules: Rules, formula: list[steps.Step], constant: Fraction | None = None
) -> Result:
    """The steps may rest on another order of the nodes, so the result keeps that model."""
    result = replace(result, model=rules.spec.to_document())
    return proved(result, rules.derivation, Proof(formula), constant)


def proved(
    result: Result, derivation: Derivation, proof: Proof, constant: Fraction | None = None
) -> Result:
    formula, conditions = Writer(derivation).text(proof.steps, result.query, constant)
    from_graph_alone = not any(isinstance(step, steps.Algebraic) for step in proof.steps)
    verdict = Verdict.of_formula(conditions, everywhere=from_graph_alone)
    return replace(
        result,
        verdict=verdict,
        latex=LatexWriter(derivation).text(proof.steps, result.query, constant)[0],
        unique=True,
        error_bound=0 if verdict == Verdict.IDENTIFIED else result.error_bound + proof.error,
        formula=formula,
        typed_conditions=conditions,
        steps=tuple(map(steps.to_document, proof.steps)),
    )
