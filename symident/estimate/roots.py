"""What moment equations add to an estimate: their test, their other roots and their weakness."""

from collections.abc import Callable, Mapping
from contextlib import suppress
from dataclasses import replace

import numpy as np

from symident.estimate.estimates import Estimate, Estimates, OtherSolution
from symident.estimate.gmm import WEAK, AtRival, NoRootError, Solution
from symident.estimate.stacked import Block, Fitted, Stack
from symident.model.names import listing

Estimator = Callable[[Stack], tuple[Estimates, Mapping[str, Fitted]]]


def reviewed(estimator: Estimator, stack: Stack) -> Estimates:
    """Return an estimator's results, with what the solutions in its stack say of them."""
    estimates, numbers = estimator(stack)
    blocks = [block for block in stack.blocks if isinstance(block, Solution)]
    systems = {block.name: block for block in blocks}
    notes, others = [note for block in blocks for note in block.notes], []
    for name, block in systems.items():
        for point in block.rivals:
            with suppress(NoRootError):
                values = estimator(AtRival(stack.rows, name, point))[1]
                others.append(OtherSolution({label: float(x) for label, x in values.items()}))
    tests = {name: block.test for name, block in systems.items() if block.test}
    if tests:
        worst = min(tests, key=lambda name: tests[name].p_value or 0)
        estimates = replace(estimates, goodness_of_fit=tests[worst])
        if len(tests) > 1:
            notes.append(f"The J test is that of {worst}, the worst of {listing(tests)}.")
    weak: set[Block] = {block for block in blocks if block.strength < WEAK}
    for later in stack.blocks:
        if any(_uses(each.residual, weak) for each in later.equations):
            weak.add(later)
    doubtful = [label for label, number in numbers.items() if _uses(number, weak)]
    if doubtful:
        least = min(blocks, key=lambda block: block.strength)
        notes.append(
            f"Weak identification: the equations for {least.name} have strength "
            f"{least.strength:.1f}, and an interval needs {WEAK:g}. The estimates of "
            f"{listing(doubtful)} may be far from the truth, and have no interval."
        )
        points = {label: Estimate(estimates.values[label].estimate) for label in doubtful}
        allowances = {**estimates.allowances, **dict.fromkeys(doubtful, np.nan)}
        estimates = replace(estimates.revised(points), allowances=allowances)
    notes = [*dict.fromkeys([*estimates.notes, *notes])]
    return replace(estimates, notes=tuple(notes), solutions=tuple(others))


def _uses(number: Fitted, blocks: set[Block]) -> bool:
    return any(predictor.block in blocks for predictor in number.jet.gradient)
