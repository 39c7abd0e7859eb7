"""A model is equal to its copies, and says which cells its kernels rule out."""

import itertools
from dataclasses import replace

import numpy as np
import pytest

from symident.model import families
from symident.model.document import from_document
from symident.model.nodes import Forcing

NORMAL = {"graph": "Y -> R_Y", "variables": {"Y": "Normal(m, var=v)"}}
VISITS = {
    "graph": "A; B; C; D; R_B; M; R_D",
    "indicators": {"M": {"of": "C", "seen": 0}},
    "monotone": ["A", "B", "C", "D"],
}


def test_a_model_read_twice_is_one_key():
    assert len({from_document(NORMAL), from_document(NORMAL)}) == 1


@pytest.mark.parametrize(
    "change",
    [
        {"graph": "Y; R_Y"},
        {"variables": {"Y": "Normal(m, var=2*v)"}},
        {"known": "m"},
        {"parameters": {"m": "(0, inf)"}},
        {"values": {"m": 1, "v": 1}},
    ],
)
def test_any_change_makes_another_model(change):
    assert from_document(NORMAL | change) != from_document(NORMAL)


def test_the_order_of_the_nodes_matters():
    assert from_document({"graph": "X; Y"}) != from_document({"graph": "Y; X"})


def test_a_family_that_is_defined_again_makes_another_model(monkeypatch):
    before, normal = from_document(NORMAL), families.FAMILIES["Normal"]
    again = replace(normal, build=lambda **arguments: normal.build(**arguments))
    monkeypatch.setitem(families.FAMILIES, "Normal", again)
    assert from_document(NORMAL) != before


def test_dropout_allows_just_the_patterns_that_never_return():
    spec, seen = from_document(VISITS), {"R_B": 1, "M": 0, "R_D": 1}
    for levels in itertools.product((0, 1, None), repeat=3):
        cell = {name: k for name, k in zip(seen, levels, strict=True) if k is not None}
        are_seen = [k == seen[name] for name, k in cell.items()]
        assert spec.possible(cell) == (are_seen == sorted(are_seen, reverse=True))
    assert spec.implied({"R_B": 0}) == {"M": 1, "R_D": 0}
    assert spec.forcers("R_D") == ("R_B", "M")


def test_zeros_need_not_form_a_chain():
    spec = from_document({"graph": "A; B; C; R_A -> {R_B R_C}"})
    forced = {r: replace(spec.nodes[r], forced=(Forcing("R_A", 0, 0),)) for r in ("R_B", "R_C")}
    spec = replace(spec, nodes={**spec.nodes, **forced})
    assert spec.possible({"R_B": 0, "R_C": 1})
    assert not spec.possible({"R_A": 0, "R_C": 1})
    assert spec.forcers("R_C") == ("R_A",)


def test_a_bidirected_edge_stays_one_in_a_stored_model():
    spec = from_document({"graph": "U [latent]; U -> {X Y}; X <-> R_Y"})
    again = from_document(spec.to_document())
    assert [name for name, node in again.nodes.items() if node.is_edge] == ["U[R_Y,X]"]


def test_values_that_cannot_be_compared_do_not_break_equality():
    first, second = (
        from_document({"graph": "Y -> R_Y", "values": {"a": np.ones(2)}}) for _ in "ab"
    )
    assert first == second
    assert first != from_document({"graph": "Y -> R_Y", "values": {"a": np.zeros(2)}})
