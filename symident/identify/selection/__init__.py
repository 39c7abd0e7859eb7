"""What the selection of seen units does: the class of the mechanism, and complete cases."""

from typing import NamedTuple

from symident.identify.selection import complete_cases, mechanism
from symident.identify.selection.mechanism import MechanismClass
from symident.identify.selection.restrictions import Restrictions
from symident.model.question import Question
from symident.model.spec import Spec


class SelectionAnswers(NamedTuple):
    """Two plain answers. Each is None where it was not shown, or nothing can be missing.

    Attributes
    ----------
    mechanism : {"MCAR", "MAR", "MNAR"} or None
        The narrowest class that holds every law of the model.
    complete_cases : bool or None
        Whether the units in which the query's variables are seen give its value, at every law.
    """

    mechanism: MechanismClass | None = None
    complete_cases: bool | None = None


def answer(question: Question) -> SelectionAnswers:
    """Classify a model's mechanism, and say whether complete cases give the query.

    Parameters
    ----------
    question : Question
        The model, the query and what is known.

    Returns
    -------
    SelectionAnswers
    """
    if not question.spec.indicators:
        return SelectionAnswers()
    restrictions = Restrictions(question.spec, question.knowledge)
    return SelectionAnswers(
        mechanism.classify(restrictions), complete_cases.give(restrictions, question.query)
    )


def is_at_random(spec: Spec) -> bool:
    """Say whether every law of a model was shown to be missing at random, in Rubin's sense.

    Parameters
    ----------
    spec : Spec
        The model, with its known equations.

    Returns
    -------
    bool
        False if some law is not, or if neither answer was shown.
    """
    return mechanism.proved_class(Restrictions(spec)) is not None
