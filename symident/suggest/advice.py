"""Answer "what would fix it?": the verdict, the changes, and what is identified as it stands."""

import contextlib
from collections.abc import Callable, Iterator
from dataclasses import replace

from symident import budget
from symident.errors import InputError, OutOfTimeError
from symident.graphical import causal
from symident.identify import planner
from symident.model import expressions as ex
from symident.model.names import listing
from symident.model.query_reader import read_query
from symident.model.question import Question
from symident.model.spec import Spec
from symident.results import Result, Verdict
from symident.suggest import identified_margins
from symident.suggest.moves import FEW_VARIABLES, KINDS
from symident.suggest.results import Suggestion, Suggestions
from symident.suggest.screening import Screen
from symident.suggest.search import Search

Listener = Callable[[Suggestions], None]

_FIRST_LOOK = 1.0
_SHARE_OF_A_CHECK = 1 / 12
_SHARE_OF_SEARCH = 0.8


def suggest(spec: Spec, most: int, listener: Listener | None) -> Suggestions:
    """The listener gets the answer so far: once with the verdict, and again after each find."""
    seconds = budget.remaining()
    patience = max(seconds * _SHARE_OF_A_CHECK, min(seconds / 2, 2.0))
    quick = _first_look(spec, most, listener) if listener and patience > _FIRST_LOOK else None
    answer, tell = Suggestions(quick or _verdict(spec, patience)), listener or (lambda _: None)
    tell(answer)
    if answer.result.settled:
        return answer
    search = Search(spec, answer.result, most, patience)
    timed_out = answer.result.timed_out
    try:
        with budget.allow(_SHARE_OF_SEARCH * budget.remaining()):
            for found in search.run() if _has_meaning(spec) else ():
                tell(answer := replace(answer, suggestions=(*answer.suggestions, found)))
    except OutOfTimeError:
        timed_out = True
    try:
        for result in identified_margins.candidates(spec, patience):
            if result.settled:
                answer = replace(answer, identified=(*answer.identified, result))
            timed_out |= result.timed_out and not result.settled
    except OutOfTimeError:
        timed_out = True
    timed_out |= search.screens.timed_out
    notes = list(spec.notes)
    if _confounded(spec) and not any(found.result.settled for found in answer):
        notes.append(
            "The effect is confounded, and would be with nothing missing. The changes tried are "
            "about what is missing, so none removes that."
        )
    else:
        notes += _open_spaces(spec)
    if len(identified_margins.quantities(spec)) > identified_margins.MAX_QUANTITIES:
        notes.append(
            f"Only {identified_margins.MAX_QUANTITIES} other quantities were tried. "
            "Ask `check` about any that is not listed."
        )
    if search.cut_short:
        notes.append("Other changes may work too. Ask for more of each kind with --most.")
    if timed_out:
        notes.append("Time ran out before everything was settled. Allow more with --timeout.")
    ordered = tuple(sorted(search.smallest(), key=_order))
    return replace(answer, suggestions=ordered, notes=tuple(notes), timed_out=timed_out)


def _verdict(spec: Spec, seconds: float) -> Result:
    with budget.allow(seconds):
        return planner.check(Question.read(spec, spec.queries[0], spec.using), 0)


def _first_look(spec: Spec, most: int, listener: Listener) -> Result | None:
    """Return the verdict if it comes quickly. If uniqueness is slow, send a preview instead.

    A preview is marked `timed_out`. Nothing is kept from it, so it cannot change the answer.
    """
    if not _at_least_local(spec):
        return None
    result = _verdict(spec, _FIRST_LOOK)
    if not result.timed_out:
        return result
    if result.verdict == Verdict.LOCAL:
        with contextlib.suppress(OutOfTimeError), budget.allow(_FIRST_LOOK):
            if found := next(Search(spec, result, most, _FIRST_LOOK).run(), None):
                listener(Suggestions(result, (found,), timed_out=True))
    return None


def _at_least_local(spec: Spec) -> bool:
    if spec.undeclared or spec.distributions or len(spec.variables) > FEW_VARIABLES:
        return False
    with contextlib.suppress(InputError, ZeroDivisionError, OutOfTimeError):
        return _has_meaning(spec) and not Screen(spec).gap
    return False


def _leaves(spec: Spec) -> list[ex.Expr]:
    return [leaf for _, expr in read_query(spec, spec.queries[0]).cells for leaf in ex.leaves(expr)]


def _has_meaning(spec: Spec) -> bool:
    """Without the mediation formula, an effect is no function of the model's tables."""
    return not any(isinstance(e, ex.Mediated) and e.covariates is None for e in _leaves(spec))


def _confounded(spec: Spec) -> bool:
    laws = {law for leaf in _leaves(spec) if (law := ex.conditional_of(leaf))}
    return not _has_meaning(spec) or any(
        do and causal.intervention(spec, spec.ordered(targets), do, given) is None
        for targets, given, do in laws
    )


def _open_spaces(spec: Spec) -> Iterator[str]:
    blank = [n for n in spec.variables if not (spec.nodes[n].levels or spec.nodes[n].family)]
    if blank := [name for name in blank if not spec.is_continuous(name)]:
        yield (
            f"The state space is open for {listing(blank)}. With numbers of levels, such as "
            "--levels 2, more can be found."
        )


def _order(found: Suggestion) -> tuple[bool, int, int]:
    kind = KINDS.index(found.changes[0].kind) if found.size == 1 else 0
    return found.verdict == Verdict.LOCAL, found.size, kind
