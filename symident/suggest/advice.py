"""Answer "what would fix it?": the verdict, the changes, and what is identified as it stands."""

import contextlib
import itertools
from collections.abc import Callable
from dataclasses import replace

from symident import budget, questions
from symident.errors import InputError, OutOfTimeError
from symident.model.names import listing
from symident.model.spec import Spec
from symident.results import Result, Suggestion, Suggestions, Verdict
from symident.suggest import standing
from symident.suggest.moves import FEW_VARIABLES, KINDS
from symident.suggest.screening import Screen
from symident.suggest.search import Search

_FIRST_LOOK = 1.0
_SHARE_OF_A_CHECK = 1 / 12
_SHARE_OF_SEARCH = 0.8


def suggest(spec: Spec, most: int, listener: Callable[[Suggestions], None]) -> Suggestions:
    """The listener gets the answer so far: once with the verdict, and again after each find."""
    seconds = budget.remaining()
    patience = max(seconds * _SHARE_OF_A_CHECK, min(seconds / 2, 2.0))

    def verdict(allowed: float) -> Result:
        with budget.allow(allowed):
            return questions.check(spec, 0)

    # Uniqueness can take long to settle, so the first suggestion does not wait for it.
    hasty = patience > _FIRST_LOOK and _at_least_local(spec)
    listener(answer := Suggestions(verdict(_FIRST_LOOK if hasty else patience)))
    if answer.result.settled:
        return answer
    hasty &= answer.result.timed_out
    search = Search(spec, answer.result, most, patience)
    finished = 0
    with contextlib.suppress(OutOfTimeError), budget.allow(_SHARE_OF_SEARCH * budget.remaining()):
        for found in itertools.chain(search.run(), [None]):
            if found:
                listener(answer := replace(answer, suggestions=(*answer.suggestions, found)))
            if hasty:
                hasty, answer = False, replace(answer, result=verdict(patience))
                search.result = answer.result
            if answer.result.settled:
                listener(answer := Suggestions(answer.result))
                return answer
        finished += 1
    with contextlib.suppress(OutOfTimeError):
        for result in standing.identified(spec, patience):
            answer = replace(answer, identified=(*answer.identified, result))
        finished += 1
    timed_out = answer.result.timed_out or search.screens.timed_out or finished < 2
    notes = list(spec.notes)
    blank = [n for n in spec.variables if not (spec.nodes[n].levels or spec.nodes[n].family)]
    if blank := [name for name in blank if not spec.is_continuous(name)]:
        notes.append(
            f"The state space is open for {listing(blank)}. With numbers of levels, such as "
            "--levels 2, more can be found."
        )
    if len(standing.quantities(spec)) > standing.MAX_QUANTITIES:
        notes.append(
            f"Only {standing.MAX_QUANTITIES} other quantities were tried. Ask `check` about any "
            "that is not listed."
        )
    if search.cut_short:
        notes.append("Other changes may work too. Ask for more of each kind with --most.")
    if timed_out:
        notes.append("Time ran out before everything was settled. Allow more with --timeout.")
    ordered = tuple(sorted(search.smallest(), key=_order))
    return replace(answer, suggestions=ordered, notes=tuple(notes), timed_out=timed_out)


def _at_least_local(spec: Spec) -> bool:
    if spec.undeclared or spec.distributions or len(spec.variables) > FEW_VARIABLES:
        return False
    with contextlib.suppress(InputError, ZeroDivisionError, OutOfTimeError):
        return not Screen(spec).gap
    return False


def _order(found: Suggestion) -> tuple[bool, int, int]:
    kind = KINDS.index(found.changes[0].kind) if found.size == 1 else 0
    return found.verdict == Verdict.LOCAL, found.size, kind
