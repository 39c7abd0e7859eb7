"""Examples and strategies that the tests of coarse share."""

import itertools
from fractions import Fraction as F
from pathlib import Path

from hypothesis import settings
from hypothesis import strategies as st

from symident import coarse
from symident.coarse import Data, Family

TABLE = coarse.load("jaeger-table-1")
quick = settings(max_examples=40)


def subsets(states):
    return [s for k in range(1, len(states) + 1) for s in itertools.combinations(states, k)]


def normalised(weights):
    return [F(w, sum(weights)) for w in weights]


def weights(size):
    return st.lists(st.integers(0, 3), min_size=size, max_size=size).filter(any)


@st.composite
def samples(draw):
    states = "abcd"[: draw(st.integers(2, 4))]
    sets = st.sampled_from(subsets(states)[::-1])
    return Data(draw(st.dictionaries(sets, st.integers(1, 9), min_size=1, max_size=6)), [*states])


@st.composite
def samples_and_laws(draw):
    data = draw(samples())
    return data, dict(zip(data.states, normalised(draw(weights(len(data.states)))), strict=True))


STORED = Path(__file__).parents[1] / "stored" / "coarse-format-1.toml"

EXAMPLE = coarse.load("jaeger-example-4-12")
UNIT = "[0, 1]"
SIMPLEX = Family({"a": "x", "b": "y", "c": "1 - x - y"}, {"x": UNIT, "y": UNIT})


def scaled(data, times):
    return Data({s: n * times for s, n in data.observed.items()}, data.states)


def brackets(below, ranges):
    first, second, third = below
    cells = [first, f"{second} - ({first})", f"{third} - ({second})", f"1 - ({third})"]
    return Family(dict(zip("abcd", cells, strict=True)), ranges)
