"""Examples and strategies that the tests of data share."""

import numpy as np
import pandas as pd

import symident
from symident import Model
from symident.data.matching import read_sample
from symident.data.reading import Reading

NAN = np.nan
SPEC = symident.Model(
    "città -> income -> R_income; R_città", {"città": ["Zürich", "Lyon"], "income": "continuous"}
).spec
CLEAN = "id,città,income\n1,Zürich,1.5\n2,Lyon,NA\n3,NA,-2.25\n4,NA,NA\n"
FRAME = pd.DataFrame({"città": ["Zürich", "Lyon", None, None], "income": [1.5, NAN, -2.25, NAN]})
SINGLE = symident.Model("Y -> R_Y", {"Y": 2}).spec


def assert_clean(sample):
    np.testing.assert_array_equal(sample.values["città"], [0, 1, NAN, NAN])
    np.testing.assert_array_equal(sample.values["income"], [1.5, NAN, -2.25, NAN])
    assert sample.values["R_income"].tolist() == [1, 0, 1, 0]


SELF = Model("Y -> R_Y")


def values(space, data, **options):
    return read_sample(Model("Y -> R_Y", {"Y": space}).spec, data, Reading(**options)).values["Y"]


GRADES = ["low", "low", "mid", "high", None]
VISITS = "A -> B; R_A; R_B"


def model(graph="Y -> R_Y", variables=None, **keys):
    return symident.Model(graph, variables, **keys).spec


def read(space, column, **options):
    return read_sample(model(variables={"Y": space}), {"Y": column}, Reading(**options))
