"""The laws that a verdict must obey. Each asks again about a changed model, and needs no truth."""

import random
from dataclasses import replace

import symident
from campaign import changes
from campaign.trial import POSITIVE, UNIQUE


def another_seed(trial, result):
    other = trial.ask(trial.case, seed=trial.seed + 1)
    _same(trial, "the seed changes no verdict", result, other)


def rewriting(trial, result):
    other = trial.ask(trial.case, random.Random(trial.seed), trial.seed + 1)
    _same(trial, "names, orders and the seed change no verdict", result, other)
    if trial.seed % 2:
        outcome = symident.verify(other.to_dict(), timeout=10)
        proved = other.counterexample and other.verdict != "undecided"
        allowed = (True,) if proved else (True, None)
        trial.expect("verify reads awkward names", outcome.valid in allowed, outcome)


def irrelevant_nodes(trial, result):
    """A query about every node changes with them, but cannot pass from true to false."""
    other = trial.ask(changes.padded(trial.case, trial.rng))
    verdicts = {result.verdict, other.verdict}
    if len(trial.case.query) > 1:
        _same(trial, "irrelevant nodes change no verdict", result, other)
    else:
        opposed = "not-identified" in verdicts and verdicts & {*POSITIVE, "conditional"}
        trial.expect("nodes that are seen reverse no verdict", not opposed, _both(result, other))


def edges(trial, result):
    """A pair of laws is a pair in any larger model. An edge can make a shadow variable, though, so
    the larger model may rightly be `generic`, `conditional` or `local`."""
    if _is_refuted(result):
        if larger := changes.with_more_edges(trial.case, trial.rng):
            holds = trial.ask(larger).verdict != "identified"
            trial.expect("a refutation survives added edges", holds)
    elif result.verdict == "identified" and (
        smaller := changes.with_fewer_edges(trial.case, trial.rng)
    ):
        trial.expect("`identified` survives a lost edge", not _is_refuted(trial.ask(smaller)))


def other_engines(trial, result):
    """A model's verdict binds that of any model inside it."""
    case = trial.case
    if case.open and not case.continuous and result.verdict == "identified":
        inner = trial.ask(replace(case, open=()))
        agree = inner.verdict in UNIQUE or inner.timed_out
        trial.expect("levels keep what the graph identifies", agree, inner.verdict)
    tables = case.is_finite and not case.vectors and not case.continuous
    if case.families and tables and not case.known and "param" not in case.query[0]:
        outer = trial.ask(replace(case, families={}))
        agree = outer.verdict != "identified" or result.verdict == "identified"
        trial.expect("families keep what free tables identify", agree, result.verdict)


def _is_refuted(result):
    return result.counterexample is not None or result.verdict == "not-identified"


def _same(trial, law, result, other):
    """A time-out only weakens a verdict."""
    if not result.timed_out and not other.timed_out:
        trial.expect(law, result.verdict == other.verdict, _both(result, other))


def _both(result, other):
    return f"{result.verdict}, then {other.verdict}"
