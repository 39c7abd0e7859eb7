"""Sets with their counts, as given in Python."""

from fractions import Fraction as F

import pandas as pd
import pytest

from symident import InputError, LimitError, coarse
from symident.coarse import Coarsening, Data
from tests.coarse.cases import SIMPLEX


def test_bad_input_in_python():
    with pytest.raises(InputError, match="does not hold"):
        Coarsening([1, 0], {"a": {"b": 1}, "b": {"b": 1}})
    with pytest.raises(InputError, match="holds none"):
        coarse.weak_maximum(Data({"a": 1, "b|c": 1}), "a")
    with pytest.raises(LimitError):
        Data({0: 1}, range(10**12))
    with pytest.raises(LimitError, match="combinations"):
        coarse.read_data({f"v{k}": [0, 1] for k in range(40)}, columns=[f"v{k}" for k in range(40)])
    assert Coarsening(
        [1 / 3, 2 / 3], {1: {1: 0.1, (1, 2): 0.9}, 2: {2: 0.1, "*": 0.9}}
    ).strong_car()


def test_a_series_is_read_by_its_index():
    data = coarse.Data(pd.Series({"a|b": 1, "a": 3}))
    assert coarse.face_value(data, pd.Series({"b": 0.25, "a": 0.75})).exact == F(27, 64)


def test_names_that_may_be_sets_are_queried():
    for names in (["1", "2", "1-2"], ["A=0", "A=1", "B=1"]):
        with pytest.raises(InputError, match="ist the states"):
            coarse.Data(dict.fromkeys(names, 1))
    assert len(coarse.Data(dict.fromkeys(["<=17", "18-64", ">=65"], 1)).states) == 3


def test_a_star_is_not_cut_down_to_the_states_that_were_seen():
    counts = {"a": 3, "b": 2, "*": 30}
    frame = {"set": list(counts), "count": list(counts.values())}
    for data in (Data(counts), coarse.read_data(frame)):
        with pytest.raises(InputError, match="stands only for the 2 states"):
            coarse.fit(data, SIMPLEX)
    with pytest.raises(InputError, match="stands only for the 4 states"):
        gaps = coarse.read_data({"X": [0, 1, 1], "Y": [0, 1, None]})
        coarse.from_model("X -> Y; X -> R_Y", gaps, levels="X=2,Y=3")
    assert coarse.fit(Data({"a": 3, "b": 2}), SIMPLEX).strong.law["a"] == F(3, 5)
