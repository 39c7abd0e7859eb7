"""Other spellings of what the readers and `verify` must not pass over."""

import json

import numpy as np
import pandas as pd
import pytest

import symident
from symident import InputError, Model
from symident.suggest.edits import _family_without


@pytest.mark.parametrize("node", ["X [observed=partially]; X", "1 [label=X, observed=partly]; 1"])
def test_a_partly_observed_variable_is_not_taken_as_always_seen(node):
    with pytest.raises(InputError, match="X is marked as partly observed"):
        Model(f"digraph {{ {node} -> Y -> R_Y }}")
    assert "R_X" in Model(f"digraph {{ {node} -> Y -> R_Y; R_X }}").graph


def test_a_stray_family_with_a_space_is_refused(tmp_path):
    path = tmp_path / "m.toml"
    path.write_text('graph = "Y -> R_Y"\n[published]\nY = "Poisson (m)"')
    with pytest.raises(InputError, match=r"part of \[published\]"):
        symident.load(path)


def test_decimal_levels_match_a_column_of_32_bits(tmp_path):
    doses = np.array([0.1, 0.2, 0.3, 0.1, np.nan], "float32")
    pd.DataFrame({"D": doses}).to_stata(tmp_path / "d.dta", write_index=False)
    fit = Model("D; R_D", {"D": [0.3, 0.1, 0.2]}).fit(tmp_path / "d.dta", "E[D]")
    assert fit["E[D]"].estimate == pytest.approx(0.175)


def test_a_removed_parent_takes_its_quoted_components_along():
    vector = "MultivariateNormal([m1, m2], cov=[[1, 0], [0, 1]])"
    families = {"a b": vector, "Y": 2, "R_Y": "Bernoulli(~ Y + `a b`[1] + `a b`[2])"}
    spec = Model('{"a b" Y} -> R_Y', families).spec
    assert _family_without(spec, spec.nodes["R_Y"], "a b") == "Bernoulli(~ Y)"


@pytest.mark.parametrize(
    ("mechanism", "forged", "valid"),
    [
        ("", {"mechanism": "MNAR"}, False),
        ("", {"complete_cases": False}, False),
        ("M -> R_Y", {"complete_cases": False}, None),
    ],
)
def test_a_bias_that_was_not_shown_is_not_passed(tmp_path, mechanism, forged, valid):
    model = Model(f"A -> M -> Y; A -> Y; {mechanism}", {"A": 2, "M": 2, "Y": 2})
    path = tmp_path / "r.json"
    path.write_text(json.dumps(model.check("NIE(A, M, Y)").to_dict() | forged))
    assert symident.verify(path).valid is valid
