"""Completeness from a family's coefficients, by docs/lemmas/exponential-completeness.md.

An edge with a family joins the hidden variable to its shadow, and the rest of their table is a
function of the one times a function of the other. The family must then tell the parent's values
apart, in every stratum and at almost all values of the parameters.
"""

import itertools
import math
from collections.abc import Sequence

import numpy as np
import sympy

from symident.budget import rewrite
from symident.certificates.steps import System
from symident.checker.comparisons import linear_cuts
from symident.checker.findings import WrongError
from symident.checker.graph.reasons import Factorisation
from symident.checker.graph.systems import fixed_in, size
from symident.checker.separation import separated
from symident.conditions import Condition
from symident.errors import UnsettledError
from symident.model.arguments import components
from symident.model.expressions import grid
from symident.model.functions import Phi, expit, symbol, write
from symident.model.queries import MAX_CELLS
from symident.model.spec import Spec
from symident.model.supports import support_of

_ONE_TO_ONE = sympy.exp | sympy.log | expit | Phi
_DENSITY = "`density"
"""The name of a covariate within an interval where it has a density. No node's name is like it."""


def conditions(graph: Factorisation, step: System) -> tuple[Condition, ...]:
    """Return the conditions on a family's coefficients under which a system is complete."""
    spec, (hidden, strata) = graph.spec, graph.system(step)
    gaps = _gaps(graph, step)
    if not gaps:
        raise WrongError(f"no family makes the equations for {hidden[0]} complete.")
    modifiers = [n for n in strata if sympy.Tuple(*gaps).has(*components(spec.nodes[n]))]
    options = {name: _points(spec, name) for name in modifiers if size(spec, name) < math.inf}
    if math.prod(map(len, options.values())) > MAX_CELLS:
        raise UnsettledError("a family's coefficient differs among too many strata.")
    found = []
    for at, gap in itertools.product(grid(options), gaps):
        if not spec.possible({name: point[0] for name, point in at.items()}):
            continue
        pairs = (pair for n in at for pair in zip(components(spec.nodes[n]), at[n], strict=True))
        here = rewrite.expand(gap.xreplace({x: sympy.S(value) for x, value in pairs}))
        if not _is_almost_never_zero(spec, here):
            raise UnsettledError(f"{write(here)} was not shown to be almost never 0.")
        here = here.primitive()[1]
        text = write(-here if here.could_extract_minus_sign() else here)
        if not {x.name for x in here.free_symbols} <= set(spec.parameters):
            found.append(Condition(f"{text} is almost never 0"))
        elif here.free_symbols:
            found.append(Condition.nonzero(text))
    return tuple(found) or (Condition("the family holds as written"),)


def _points(spec: Spec, name: str) -> Sequence[tuple[int, ...]]:
    return [(k,) for k in range(spec.level_count(name))] or spec.distributions[name].points


def _gaps(graph: Factorisation, step: System) -> list[sympy.Expr]:
    """Return the predictor's slope, or its differences between levels. Empty if the lemma fails."""
    spec, (hidden, strata), (seen, weights) = graph.spec, graph.system(step), fixed_in(step)
    if len(hidden) != 1 or len(step.shadows) != 1 or step.shadows[0] not in graph.parents:
        return []
    parent, child = spec.ordered(hidden + step.shadows)
    law, x = spec.distributions.get(child), symbol(parent)
    if not law or spec.nodes[parent].dimension or spec.nodes[child].dimension:
        return []
    others = tuple(name for name in graph.drawn[child] if name != parent)
    is_drawn = all(graph.parents[name] == graph.drawn[name] for name in weights)
    rest = graph.drawn | dict.fromkeys(weights, ()) | {child: others}
    is_apart = separated(rest, [parent], [child], strata + seen + step.missing)
    varying = [argument for argument in law.arguments.values() if argument.has(x)]
    if not (is_drawn and is_apart and set(others) <= set(strata) and len(varying) == 1):
        return []
    is_exponential = spec.is_continuous(child) and not law.points and law.is_exponential_in(x)
    is_binary_cause = hidden == (parent,) and size(spec, parent) == 2
    if not is_binary_cause and not (is_exponential and spec.is_continuous(*step.shadows)):
        return []
    predictor = _predictor(varying[0])
    if levels := range(spec.level_count(parent)):
        values = [predictor.subs(x, level) for level in levels]
        return [second - first for first, second in itertools.combinations(values, 2)]
    slope = predictor.diff(x)
    return [] if slope.has(x) or rewrite.expand(predictor - x * slope).has(x) else [slope]


def _predictor(argument: sympy.Expr) -> sympy.Expr:
    """Take off the link: one-to-one functions, with constants added to or multiplying them."""
    varying = [arg for arg in argument.args if arg.free_symbols]
    if len(varying) != 1:
        return argument
    is_affine = (argument.is_Add or argument.is_Mul) and isinstance(varying[0], _ONE_TO_ONE)
    is_inverse = argument.is_Pow and argument.exp == -1
    is_link = is_affine or is_inverse or isinstance(argument, _ONE_TO_ONE)
    return _predictor(varying[0]) if is_link else argument


def _is_almost_never_zero(spec: Spec, gap: sympy.Expr) -> bool:
    """Test a gap as a whole, or else on each piece of one covariate's values."""
    if _has_witness(spec, gap):
        return True
    covariates = sorted(x.name for x in gap.free_symbols if x.name in spec.nodes)
    if not covariates or spec.nodes[covariates[0]].dimension:
        return False
    x, support = symbol(covariates[0]), support_of(spec, covariates[0])
    tests = [test for test in gap.atoms(sympy.Rel) if test.has(x)]
    cuts = linear_cuts(tests, x)
    if cuts is None:
        return False
    for piece in support.pieces(cuts):
        value = sympy.Rational(piece.values(1)[0])
        here = gap.xreplace({test: test.subs(x, value) for test in tests})
        if piece.is_point or piece.is_whole:  # The least value, or any above it.
            value += 0 if piece.is_point else sympy.Dummy(nonnegative=True)
        elif support.kind != "any":
            value = sympy.Dummy(_DENSITY, real=True)
        else:
            value = sympy.Dummy(real=True)
        if not _is_almost_never_zero(spec, here.xreplace({x: value})):
            return False
    return True


def _has_witness(spec: Spec, gap: sympy.Expr) -> bool:
    """It is enough that it, or a derivative by a parameter, is analytic and not 0 at one point.

    A variable with no density stays a symbol, so the witness must be nonzero at all its values.
    """
    parameters = {x for x in gap.free_symbols if x.name in spec.parameters}
    atoms = [name for name, law in spec.distributions.items() if law.points]
    densities = [name for name in spec.nodes if spec.is_continuous(name) and name not in atoms]
    smooth = parameters.union(*(components(spec.nodes[name]) for name in densities))
    smooth |= {x for x in gap.free_symbols if x.name == _DENSITY}
    rng = np.random.default_rng()
    for witness in (gap, *map(gap.diff, parameters)):
        functions = witness.atoms(sympy.Function, sympy.Max, sympy.Min)
        is_analytic = all(map(_is_analytic, functions))
        has_root = any(
            x.base.free_symbols and not x.exp.is_Integer for x in witness.atoms(sympy.Pow)
        )
        if is_analytic and not has_root:
            point = {x: sympy.Rational(int(rng.integers(1, 2**30)), 2**30) for x in smooth}
            if witness.xreplace(point).rewrite(sympy.erf).is_nonzero:
                return True
    return False


def _is_analytic(function: sympy.Expr) -> bool:
    is_plain_log = isinstance(function, sympy.log) and function.args[0].is_Symbol
    is_entire = isinstance(function, sympy.exp | expit | Phi)
    return is_plain_log or is_entire or not function.free_symbols
