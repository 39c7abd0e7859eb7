"""Tables with structural zeros, against a list of every cell of the full law."""

import itertools
import math
from dataclasses import replace
from fractions import Fraction

import numpy as np
import pytest

from symident.algebra.rings import FLOATS, Residues
from symident.checker.findings import WrongError
from symident.checker.tables.exact import read_law
from symident.checker.tables.law import Law
from symident.errors import InputError, UnsettledError
from symident.law.tensor import points, quantities
from symident.law.tensor.cube import Cube
from symident.law.tensor.joint import TensorLaw
from symident.model.document import from_document
from symident.model.possibility import Zero
from symident.model.question import Question
from symident.model.tables import Layout


def with_zeros(graph, variables, **zeros):
    spec = from_document({"graph": graph, "variables": variables})
    nodes = {name: replace(spec.nodes[name], zeros=tuple(each)) for name, each in zeros.items()}
    return replace(spec, nodes={**spec.nodes, **nodes})


def random_model(rng):
    graph = "A -> B -> C -> R_B; A -> C; B -> R_B; A -> R_B"
    spec = from_document({"graph": graph, "variables": {"A": 3, "B": 3, "C": 2}})

    def zero(node):
        when = [(p, int(rng.integers(spec.level_count(p)))) for p in node.parents]
        kept = tuple(item for item in when if rng.random() < 0.7)
        return Zero(kept, int(rng.integers(len(node.levels))))

    zeros = {n: [zero(node) for _ in range(rng.integers(3))] for n, node in spec.nodes.items()}
    return with_zeros(graph, {"A": 3, "B": 3, "C": 2}, **zeros)


def occurs(spec, levels):
    return not any(
        levels[name] == level and all(levels[parent] == k for parent, k in when)
        for name in levels
        for when, level in spec.nodes[name].zeros
    )


@pytest.mark.parametrize("seed", range(12))
def test_the_parameters_fill_the_cells_that_can_occur(seed):
    rng = np.random.default_rng(seed)
    spec = random_model(rng)
    names = tuple(spec.nodes)
    grid = itertools.product(*(range(spec.level_count(name)) for name in names))
    cells = [cell for cell in grid if occurs(spec, dict(zip(names, cell, strict=True)))]
    try:
        layout = Layout(spec)
    except InputError as error:
        assert "every level of" in str(error)
        return
    assert layout.size == len(cells) - 1  # The graph is complete.
    point = points.small_point(layout, rng, 5)
    assert points.is_valid(layout, point)
    law = TensorLaw(layout.tables, FLOATS, FLOATS.array(point))
    assert [*map(tuple, np.argwhere(law.margin(names)[..., 0, 0] > 1e-12))] == cells
    for nodes in (layout.observed, names[1:3], names[::3]):
        positive = np.argwhere(law.margin(nodes)[..., 0, 0] > 1e-12)
        assert [*map(tuple, positive)] == [*layout.cells(nodes)]

    cube = Cube(layout)
    inside = rng.uniform(0.1, 0.9, cube.size)
    entries = cube.tables(inside, names)
    law = TensorLaw(layout.tables, FLOATS, np.array([entries[name] for name in layout.names]))
    assert cube.joint(inside) == pytest.approx([law.margin(names)[cell].item() for cell in cells])

    ring, parts = Residues.random(rng), Question.read(spec, "E[B] * P(R_B=1)").query.parts
    drawn = ring.draw(rng, layout.size)
    slopes = quantities.evaluate(TensorLaw(layout.tables, ring, drawn), parts, gradient=True)[1]
    assert (Law(layout, ring, drawn).gradients(parts) == slopes[:, 0].T).all()


def never_treated():
    zeros = [Zero((("Z", 0),), 1)]
    return with_zeros("Z -> T -> Y; Z -> Y", {"Z": 2, "T": 2, "Y": 2}, T=zeros)


def test_an_intervention_gives_parameters_to_the_rows_that_it_reaches():
    question = Question.read(never_treated(), "P(Y=1 | do(T=1))")
    plain, wider, (part,) = Layout(question.spec), Layout.of(question), question.query.parts
    assert set(wider.names) - set(plain.names) == {"P(Y=1|Z=0,T=1)"}
    with pytest.raises(UnsettledError, match="Setting T"):
        TensorLaw(plain.tables, FLOATS, np.full(plain.size, 0.5)).value(part)
    with pytest.raises(UnsettledError, match="Setting T"):
        Law.random(plain).value(part)
    assert math.prod(Law.random(wider).gradients([part])[0, -3::2].tolist())


def test_a_law_that_breaks_a_zero_is_refused():
    layout = Layout(never_treated())
    values = dict.fromkeys(layout.names, Fraction(1, 3))
    read_law(layout, values | {"P(T=1 | Z=0)": 0, "P(T=0 | Z=0)": 1}, "first")
    with pytest.raises(WrongError, match="in the model it is 0"):
        read_law(layout, values | {"P(T=1 | Z=0)": "1/2"}, "first")


def test_a_node_needs_a_level_only_where_its_parents_can_be():
    neither = [Zero((("A", 1),), 0), Zero((("A", 1),), 1)]
    with pytest.raises(InputError, match="every level of B has probability 0 where A=1"):
        Layout(with_zeros("A -> B", {"A": 3, "B": 2}, B=neither))
    assert Layout(with_zeros("A -> B", {"A": 3, "B": 2}, A=[Zero((), 1)], B=neither)).size == 3
