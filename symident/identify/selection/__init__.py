"""What the selection of seen units does: the class of the mechanism, and complete cases."""

from symident.certificates.selection import PlainAnswers
from symident.identify.facts import Selection
from symident.identify.selection import complete_cases, mechanism
from symident.identify.selection.restrictions import Restrictions
from symident.model.question import Question
from symident.model.spec import Spec


def answer(question: Question) -> Selection:
    """Classify a model's mechanism, and say whether complete cases give the query at every law.

    Each answer is None if it was not shown, or if nothing can be missing.
    """
    if not question.spec.indicators:
        return Selection(None, None)
    restrictions = Restrictions(question.spec, question.knowledge)
    named_class = mechanism.classify(restrictions)
    gives = complete_cases.give(restrictions, question.query)
    effects = complete_cases.effects_in(question.spec, question.query) if gives is not None else ()
    return Selection(named_class, gives, PlainAnswers(tuple(restrictions.witnesses), effects))


def is_at_random(spec: Spec) -> bool:
    """Say whether every law of a model was shown to be missing at random, in Rubin's sense."""
    return mechanism.proved_class(Restrictions(spec)) is not None
