"""Hold a verdict, and the answers to the plain questions, against the truth."""

from dataclasses import replace

from campaign import counts, roots
from campaign.modular import Law
from campaign.trial import POSITIVE, UNIQUE

_SMALL = 800
"""The most cells in a joint table that is searched for a second solution."""
_PATIENT = 3


def against_rank(trial, result):
    """For a model whose every state space is known."""
    case = trial.case
    if case.unsized or result.verdict == "undecided":
        return
    if counts.is_modular(case):
        law = Law(case, trial.seed)
        size, found = law.size, law.rank()
    else:
        size, found = len(trial.point), trial.truth.rank(trial.point)
    if found is None:
        return
    rank, moves = found
    if not case.families and result.rank is not None:
        counted = (size - bool(case.equation), rank - bool(case.equation))
        trial.expect("the rank", (result.parameters, result.rank) == counted, counted)
    if result.verdict != "not-identified":
        trial.expect("a positive verdict's query is locally fixed", not moves, result.verdict)
    elif trial.truth.is_whole:
        trial.expect("a negative verdict's query moves", moves)


def against_counts(trial, result):
    """For a model with an open or continuous state space."""
    if not trial.case.unsized:
        return
    case, rng = trial.case.connected_part(), trial.rng
    if result.verdict == "conditional":
        _some_counts_succeed(trial, case)
    elif result.verdict in POSITIVE:
        for sized in counts.extremes(case, rng):
            if (moves := counts.moves(sized, rng)) is not None:
                moves = moves and counts.holds_as_counts_grow(
                    sized, rng, True, counts.infinite(sized)
                )
                trial.expect(f"`{result.verdict}` holds at all counts", not moves, _counts(sized))
    elif result.verdict == "not-identified" and trial.truth.is_whole:
        for sized in counts.extremes(case, rng):
            if (moves := counts.moves(sized, rng)) is not None:
                groups = counts.infinite(sized), counts.open_latents(sized)
                fixed = not moves and all(
                    counts.holds_as_counts_grow(sized, rng, False, group) for group in groups
                )
                trial.expect("`not-identified` holds at all counts", not fixed, _counts(sized))


def against_conditions(trial, result):
    if result.verdict == "conditional":
        trial.expect("`conditional` has a condition", result.conditions)
    elif result.verdict in POSITIVE and trial.case.unsized:
        kinds = [condition.kind for condition in getattr(result, "typed_conditions", ())]
        trial.expect("only `conditional` rests on completeness", "complete" not in kinds)


def against_twins(trial, result):
    case = trial.case
    if result.verdict == "generic" and not case.unsized and 0 < case.cells <= _SMALL:
        twin = trial.truth.find_twin(trial.point, trial.rng, 3)
        trial.expect("a generic verdict has no second solution", twin is None, twin)


def against_plain_questions(trial, result):
    """Three levels stand in for an infinite state space, since two allow coincidences."""
    case = trial.case
    wide = {n: 3 for n, k in case.levels.items() if n in case.unsized or not k}
    families = case.families if case.is_finite else {}
    case = replace(case.at(wide), families=families)
    law = Law(case, trial.seed)
    true = law.mechanism()
    # The search has a tenth of the time-out, and past that leaves a weaker answer or none.
    weaker = (result.mechanism, true) == ("MAR", "MCAR") or (true and result.mechanism is None)
    if weaker or (case.equation and result.complete_cases is None):
        result = trial.ask(trial.case, timeout=_PATIENT)
    if result.mechanism or not result.timed_out:  # The checker may not have come to it.
        trial.expect("the mechanism", result.mechanism == true, f"{result.mechanism} for {true}")
    plain = case.query[0] not in ("full", "do", "NIE", "NDE", "parameter", "parameters", "point")
    if not case.indicates:
        trial.expect("no indicator, no word on complete cases", not result.complete_cases)
    elif plain and (case.query == ("target",) or not {*case.named(case.query)} & {*case.indicates}):
        if result.complete_cases and trial.case.is_finite:
            trial.expect("complete cases are valid if said to be", law.complete_cases())
        elif not result.complete_cases:
            trial.expect("complete cases are said valid if they are", not law.complete_cases())


def against_roots(trial, result):
    case, points = trial.case, roots.spread_points(trial.rng)
    moves = case.moves(points)
    if result.verdict in POSITIVE:
        trial.expect(
            "with roots, the query is fixed in every region", not moves.any(), points[moves][:1]
        )
    elif result.verdict == "not-identified":
        trial.expect("with roots, the query moves in every region", moves.all(), points[~moves][:1])
    if result.verdict in UNIQUE:
        twin = case.find_twin(points)
        trial.expect("with roots, no point has a second solution", twin is None, twin)


def _some_counts_succeed(trial, case):
    failed = False
    for sized in counts.favourable(case, trial.rng):
        moves = counts.moves(sized, trial.rng)
        if moves is False:
            trial.expect("`conditional` holds at some counts", True)
            return
        failed = failed or moves
    if failed:
        trial.expect("`conditional` holds at some counts", False)


def _counts(case):
    return ", ".join(f"{name}={case.levels[name]}" for name in case.unsized)
