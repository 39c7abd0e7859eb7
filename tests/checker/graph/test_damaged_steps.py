"""A formula whose steps were damaged is refused, with no traceback."""

import pytest

from symident import InputError, Model, verify

EMPTY = {"targets": [], "given": [], "pins": [], "do": [], "symbol": "P"}


@pytest.fixture
def saved():
    return Model("Z -> Y; Z -> R_Y").check("P(Y)").to_dict()


def test_a_sum_over_an_unknown_node_is_wrong(saved):
    saved["steps"][-1]["right"]["over"] = ["W"]
    assert verify(saved).valid is False


@pytest.mark.parametrize(
    "step", [{"kind": "product", "nodes": []}, {"kind": "identity", "left": EMPTY, "right": EMPTY}]
)
def test_a_step_about_no_node_is_wrong(saved, step):
    assert verify({**saved, "steps": [*saved["steps"], step]}).valid is False


def test_a_name_in_place_of_a_list_is_damage(saved):
    saved["steps"][0]["seen"] = "R_Y"
    with pytest.raises(InputError, match="damaged"):
        verify(saved)
