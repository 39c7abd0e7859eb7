"""A shortened formula has the value of the intervention itself."""

import itertools

import numpy as np
import pytest

from symident import Model
from symident.graphical import causal, simplify
from symident.model.expressions import Sum, Term

NAMES = "ABCDEF"


def random_graph(rng):
    pairs = list(itertools.combinations(NAMES, 2))
    edges = [f"{a} -> {b}" for a, b in pairs if rng.random() < 0.45]
    shared = [pairs[k] for k in rng.choice(len(pairs), rng.integers(1, 6), replace=False)]
    return "; ".join([*NAMES, *edges, *(f"{a} <-> {b}" for a, b in shared)])


def joint(spec, tables, do=()):
    """Multiply the tables of all nodes but those in `do`, and sum the latents out."""
    order = [*NAMES, *spec.latents]
    operands = [np.ones((2,) * len(NAMES)), range(len(NAMES))]
    for name, table in tables.items():
        if name not in do:
            operands += [table, [order.index(n) for n in (*spec.nodes[name].parents, name)]]
    return np.einsum(*operands, range(len(NAMES)))


def margin(law, keep):
    return law.sum(tuple(k for k, name in enumerate(NAMES) if name not in keep), keepdims=True)


def value(tree, law):
    if isinstance(tree, Term):
        return margin(law, tree.nodes) / margin(law, tree.given)
    if isinstance(tree, Sum):
        return margin(value(tree.body, law) * np.ones(law.shape), set(NAMES) - set(tree.over))
    parts = [value(part, law) for part in tree.args]
    return parts[0] / parts[1] if tree.op == "/" else np.prod(np.broadcast_arrays(1, *parts), 0)


def test_every_form_equals_the_intervention_on_random_graphs():
    rng, shortened = np.random.default_rng(0), 0
    for _ in range(150):
        spec = Model(random_graph(rng)).spec
        cause, other = map(str, rng.choice(list(NAMES[:-1]), 2, replace=False))
        given = (other,) if rng.random() < 0.3 else ()
        tree = causal.intervention(spec, ("F",), (cause,), given)
        if tree is None:
            continue
        tables = {n: rng.dirichlet([1, 1], (2,) * len(v.parents)) for n, v in spec.nodes.items()}
        after = joint(spec, tables, [cause])
        truth = margin(after, ["F", cause, *given]) / margin(after, [cause, *given])
        forms = simplify.forms(spec, tree)
        assert all(np.allclose(value(form, joint(spec, tables)), truth) for form in forms)
        shortened += simplify.length(forms[0]) < simplify.length(tree)
    assert shortened > 20


@pytest.mark.parametrize(
    ("graph", "formula"),
    [
        ("Z -> X -> Y; Z -> Y", "sum_{Z} P(Z) P(Y | Z, X)"),
        ("X -> M -> Y; X <-> Y", "sum_{M} P(M | X) sum_{X'} P(X') P(Y | X', M)"),
        (
            "W -> Z -> X -> Y; W <-> X; W <-> Y",
            "[sum_{W} P(W) P(X, Y | W, Z)] / [sum_{W} P(W) P(X | W, Z)], at any value of Z",
        ),
        (
            "X -> B -> Y; A -> {X B C}; C -> Y; X <-> Y; X <-> A; X <-> C; Y <-> A; B -> R_Y",
            "sum_{A, B} P(A) P(B | A, X) sum_{X'} P(X' | A) P(Y | A, X', B)",
        ),
    ],
)
def test_the_short_form_is_printed(graph, formula):
    printed = Model(graph).check("P(Y | do(X))").formula
    assert printed.splitlines()[-1] == f"P(Y | do(X)) = {formula}"
