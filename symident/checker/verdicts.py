"""Send each kind of argument to its check. A kind with no case here is never accepted."""

from symident.certificates.arguments import Argument, ByRank, BySteps
from symident.certificates.small_parts import BySmallPart
from symident.checker import levels, ranks, steps
from symident.checker.findings import Motion, OneValue
from symident.errors import UnsettledError
from symident.model.question import Question
from symident.records import ResultRecord


def one_value(question: Question, argument: Argument, result: ResultRecord) -> OneValue:
    """Check the argument for `identified`, `generic` or `conditional`."""
    match argument:
        case BySteps():
            return steps.one_value(question, result)
        case _:
            raise UnsettledError("the certificate's argument is not one for a single value.")


def motion(question: Question, argument: Argument, result: ResultRecord) -> Motion:
    """Check the argument for `local` or `not-identified`."""
    match argument:
        case ByRank():
            return ranks.motion(question)
        case BySmallPart():
            return levels.motion(question, argument)
        case _:
            raise UnsettledError("the certificate's argument does not say how the query can move.")
