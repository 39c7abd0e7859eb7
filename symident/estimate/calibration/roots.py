"""What moment equations add to an estimate: their test, their other roots and their weakness.

The limits below were chosen by simulation. `benchmarks/moments.py` shows the coverage on each side.
"""

from collections.abc import Callable, Iterator, Mapping
from contextlib import suppress
from dataclasses import replace

import numpy as np

from symident.estimate.calibration.gmm import AtRival, NoRootError, Solution
from symident.estimate.estimates import Estimate, Estimates, OtherSolution
from symident.estimate.stacked import Block, Fitted, Stack
from symident.numerics.arrays import Floats

Numbers = Mapping[str, Fitted]

WEAK = 10
"""The least strength at which there is an interval."""
LIGHT, HEAVY = 0.3, 0.5
"""Between these tail indices a standard error is enlarged. Above them there is none."""
_GROWTH = 2.5


def reviewed(estimator: Callable[[Stack], tuple[Estimates, Numbers]], stack: Stack) -> Estimates:
    """Return an estimator's results, with what the solutions in its stack say of them."""
    estimates, numbers = estimator(stack)
    systems = {block.name: block for block in _solutions(stack)}
    notes, others = [note for block in systems.values() for note in block.notes], []
    for name, block in systems.items():
        for point in block.rivals:
            with suppress(NoRootError):
                values = estimator(AtRival(stack.rows, name, point))[1]
                others.append(OtherSolution({label: float(x) for label, x in values.items()}))
    tests = {name: block.test for name, block in systems.items() if block.test}
    if tests:
        worst = min(tests, key=lambda name: tests[name].p_value or 0)
        chance = min((tests[worst].p_value or 0) * len(tests), 1)
        estimates = replace(estimates, goodness_of_fit=replace(tests[worst], p_value=chance))
        if len(tests) > 1:
            notes.append(
                f"The J test is that of {worst}, the worst of {len(tests)}. Its p-value is "
                "multiplied by that number."
            )
    for block in _solutions(stack):
        if block.strength < WEAK or block.tail > HEAVY:
            labels = _resting_on(block, stack, numbers)
            points = {label: Estimate(estimates.values[label].estimate) for label in labels}
            allowances = {**estimates.allowances, **dict.fromkeys(labels, np.nan)}
            estimates = replace(estimates.revised(points), allowances=allowances)
    notes += (note for block in systems.values() for note in _doubts(block))
    notes = [*dict.fromkeys([*estimates.notes, *notes])]
    return replace(estimates, notes=tuple(notes), solutions=tuple(others))


def growth(stack: Stack, numbers: Numbers) -> Floats:
    """Return the share of each covariance to add to it, for weights with a heavy tail."""
    factors = dict.fromkeys(numbers, 1.0)
    for block in _solutions(stack):
        for label in _resting_on(block, stack, numbers):
            factors[label] = max(factors[label], _factor(block))
    return np.asarray(np.outer([*factors.values()], [*factors.values()]) - 1)


def _factor(block: Solution) -> float:
    return 1 + _GROWTH * max(block.tail - LIGHT, 0)


def _doubts(block: Solution) -> Iterator[str]:
    heavy = f"Heavy weights: those for {block.name} have a tail index of {block.tail:.2f}."
    outcome = "The estimates that rest on them may be far off, and have no interval."
    if block.strength < WEAK:
        yield (
            f"Weak identification: the equations for {block.name} have strength "
            f"{block.strength:.1f}, where {WEAK} is needed. {outcome}"
        )
    elif block.tail > HEAVY:
        yield f"{heavy} Units that are hardly ever seen count for too much. {outcome}"
    elif _factor(block) > 1.01:
        yield f"{heavy} The standard errors are enlarged by {_factor(block) - 1:.0%} for that."


def _solutions(stack: Stack) -> list[Solution]:
    return [block for block in stack.blocks if isinstance(block, Solution)]


def _resting_on(block: Block, stack: Stack, numbers: Numbers) -> list[str]:
    reached = {block}

    def is_reached(number: Fitted) -> bool:
        return any(predictor.block in reached for predictor in number.jet.gradient)

    for later in stack.blocks:
        if any(is_reached(each.residual) for each in later.equations):
            reached.add(later)
    return [label for label, number in numbers.items() if is_reached(number)]
