"""Send each kind of argument to the function that tells it."""

from symident.certificates.arguments import Argument, BySteps
from symident.errors import UnsettledError
from symident.proofs import steps
from symident.proofs.draft import Draft


def tell(draft: Draft, argument: Argument) -> None:
    """Add an argument's steps to a draft."""
    match argument:
        case BySteps():
            steps.tell(draft)
        case _:
            raise UnsettledError("This argument has no proof text.")
