"""The law that a model's `[values]` give, where its known statements tie some values to others.

The tables of such a model have more entries than it has degrees of freedom. So the values may be
any probabilities, and what they leave out is solved for. They must leave one law, and no more.
"""

from collections.abc import Mapping
from dataclasses import replace
from fractions import Fraction

import numpy as np

from symident.checker.tables.exact import read_number
from symident.errors import InputError
from symident.estimate.likelihood import constraints
from symident.estimate.space import ParameterSpace, known_values
from symident.law.quadrature import contrasts
from symident.law.quadrature.contrasts import Contrasts
from symident.law.quadrature.factors import Factor
from symident.law.quadrature.joint import QuadratureLaw
from symident.model.expressions import Apply, Expr, Parameter, combine, subtract
from symident.model.names import listing
from symident.model.query_reader import read_knowledge, read_query
from symident.model.spec import Mechanism, Spec
from symident.numerics import optimize
from symident.numerics.arrays import Columns, Floats

_TRIES, _ENOUGH, _STEPS = 8, 4, 60
"""The starts of the solver, the solutions after which it stops, and its steps from each."""
_SOLVED, _CLOSE = 1e-9, 1e-6
"""The gap that a solution may leave, and that values which were rounded may."""
_POINTS = 3
"""At how many of its drawn values a node with no levels is compared."""


def solved(spec: Spec, space: ParameterSpace, given: Mapping[str, object]) -> Floats:
    """Return the one law in a space that has the given probabilities, and all that is known."""
    model, rng = space.model, np.random.default_rng(0)
    if reason := constraints.obstacle(model, spec):
        raise InputError(f"Give every value under [values]. None can be solved for, as {reason}.")
    gaps = [_gap(spec, model, key, value) for key, value in given.items()]
    gaps += [gap for _, gap in known_values(spec)[1]]
    restricted = Contrasts(model, constraints.binding(spec))
    equations = constraints.Equations(model, None, gaps, restricted)

    def at(u: Floats) -> tuple[Floats, Floats]:
        """The rows of zeros are for a solver that wants no fewer equations than unknowns."""
        theta, derivative, _ = space.theta(u)
        numbers = equations.at(theta)
        values = np.nan_to_num(np.r_[numbers.values, np.zeros(len(u))], nan=1e6)
        gradients = np.nan_to_num(numbers.gradients[:, space.free] * derivative)
        return values, np.vstack([gradients, np.zeros((len(u), len(u)))])

    system, laws = optimize.Equations(lambda u: at(u)[0], lambda u: at(u)[1]), []
    for _ in range(_TRIES):
        u = optimize.least_squares(system, rng.normal(size=space.size) / 2, _STEPS, 1.0)
        values, gradients = at(u)
        theta = space.theta(u)[0]
        if np.abs(values).max() < _CLOSE and space.is_inside(u) and _is_positive(model, theta):
            _refuse_open(space, theta, gradients)
            laws.append(theta)
        if len(laws) == _ENOUGH:
            break
    if not laws:
        raise InputError(
            f"No law was found that has these values and satisfies {_stated(spec)}. Correct them, "
            "or leave out some, which are then solved for."
        )
    inequalities = read_knowledge(spec).inequalities
    limits = constraints.Limits(model, None, inequalities).quantities
    laws = [theta for theta in laws if (limits.at(theta).values > -_SOLVED).all()] or laws[:1]
    shown = np.array([model.shown(theta)[0] for theta in laws])
    if (spread := np.ptp(shown, axis=0)).max() > 1e-3:
        raise InputError(
            f"Several laws have these values. Give one for {model.names[spread.argmax()]} too."
        )
    return laws[0]


def refuse_unrestricted(
    spec: Spec, model: QuadratureLaw, theta: Floats, drawn: Columns, laws: Mapping[str, Factor]
) -> None:
    """Refuse values that break a restriction. Some `drawn` values stand for an open node's."""
    points = {
        name: np.column_stack([drawn[c][:_POINTS] for c in model.columns(name)])
        for name in spec.undeclared
    }
    if spec.mechanism and spec.mechanism.kind == "acmv":
        # Under dropout the two say the same, and Rubin's form has no integral.
        spec = replace(spec, mechanism=Mechanism("mar", "mar"))
    restrictions = constraints.binding(spec)
    for reason in filter(None, (contrasts.obstacle(model, r, points) for r in restrictions)):
        raise InputError(
            f"`simulate` cannot check that the values satisfy the model: {reason}. Simulate from a "
            "model whose graph and families give that by themselves."
        )
    restricted = Contrasts(model, restrictions, points, laws)
    for text, gap in zip(restricted.texts, restricted.at(theta)[0], strict=True):
        if not abs(gap) < _CLOSE:
            source = ", which the model implies" if text not in spec.known else ""
            raise InputError(
                f"The values contradict {text}{source}. Correct them, or leave out the entries "
                "of tables that it determines."
            )


def _gap(spec: Spec, model: QuadratureLaw, key: str, value: object) -> Expr:
    """Return how far a probability is from its value, in log odds."""
    query, number = read_query(spec, key, allow_latents=True), read_number(value, key)
    if len(query.cells) != 1 or query.is_outline:
        raise InputError(f"{key} is not one number. Give each of its nodes a level.")
    if not 0 <= number <= 1:
        raise InputError(f"The value of {key} must lie between 0 and 1.")
    chance, aim = query.cells[0][1], Fraction(int(number.p), int(number.q))
    if isinstance(chance, Fraction) or aim in (0, 1):
        return subtract(chance, aim)
    if key in model.names:
        chance = Parameter(key)  # An entry of a table needs no sum.
    odds = combine("/", chance, subtract(Fraction(1), chance))
    return Apply("log", (combine("/", odds, aim / (1 - aim)),))


def _is_positive(model: QuadratureLaw, theta: Floats) -> bool:
    logs = (table.log_probabilities(theta) for table in model.tables)
    return all(each[np.isfinite(each)].min() > np.log(10 * _CLOSE) for each in logs)


def _refuse_open(space: ParameterSpace, theta: Floats, gradients: Floats) -> None:
    """Name some parameters that, given values too, would leave a single law.

    Each is the first that the others say little about, so that its value can be changed.
    """
    model, chosen = space.model, []
    values, jacobian = model.shown(theta)
    normals = jacobian[np.ix_(space.free, space.free)]
    normals /= np.linalg.norm(normals, axis=1, keepdims=True)
    _, sizes, axes = np.linalg.svd(gradients)
    free = axes[sizes < 1e-7 * max(sizes.max(), 1)]
    along = normals @ free.T
    for _ in free:
        lengths = np.linalg.norm(along, axis=1)
        first = int(np.argmax(lengths > 0.7 * lengths.max()))
        chosen.append(space.free[first])
        along -= np.outer(along @ along[first], along[first]) / lengths[first] ** 2
    if absent := {model.names[k]: values[k] for k in sorted(chosen)}:
        lines = "".join(f'\n  "{name}" = {value:.3g}' for name, value in absent.items())
        raise InputError(
            f"Simulation needs {len(absent)} more value{'s' if len(absent) > 1 else ''} under "
            "[values], of any probabilities; what the model knows then gives the rest. These would "
            f"do:{lines}"
        )


def _stated(spec: Spec) -> str:
    knowledge = read_knowledge(spec)
    texts = [*knowledge.stated, *(each.text for each in knowledge.restrictions)]
    return listing(dict.fromkeys(texts), 3)
