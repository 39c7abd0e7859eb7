"""The graph decides which weighted methods apply."""

import itertools

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from symident import Model
from symident.errors import UnjustifiedError
from symident.estimate import justification
from tests.estimate.examples import CRISS_CROSS, DATA, DESIGN, ODDS

NODES = ("U", "Z", "X", "Y", "R_Z", "R_X", "R_Y")


@settings(max_examples=30)
@given(st.integers(0, 2**32))
def test_what_the_graph_justifies_is_exact_on_the_population(seed):
    rng = np.random.default_rng(seed)
    order = [*NODES[:1], *rng.permutation(NODES[1:4]), *rng.permutation(NODES[4:])]
    edges = [(a, b) for a, b in itertools.combinations(order, 2) if rng.random() < 0.22]
    law = pd.DataFrame(itertools.product((0, 1), repeat=len(order)), columns=order).assign(n=1.0)
    for name in order:
        parents = [a for a, b in edges if b == name]
        rows = law[parents].to_numpy(int) @ 2 ** np.arange(len(parents))
        chance = rng.uniform(0.2, 0.8, 2 ** len(parents))[rows]
        law["n"] *= np.where(law[name], chance, 1 - chance)
    data = pd.DataFrame({v: law[v].where(law[f"R_{v}"] == 1) for v in "XYZ"} | {"n": law.n * 1e4})
    graph = "; ".join([*order, *(f"{a} -> {b}" for a, b in edges)])
    model = Model(graph, dict.fromkeys("XYZ", 2), latent="U")
    p = law.groupby(["X", "Y", "Z"]).n.sum().to_numpy().reshape(2, 2, 2)
    truths = {
        "logOR(X, Y)": np.log(p.sum(axis=2)).ravel() @ [1, -1, -1, 1],
        "logOR(X, Y | Z=1)": np.log(p[..., 1]).ravel() @ [1, -1, -1, 1],
        "P(X=1 | Y=1)": p[1, 1].sum() / p[:, 1].sum(),
        "E[X]": p[1].sum(),
    }
    for (query, truth), method in itertools.product(truths.items(), ("pairwise", "gee")):
        try:
            fit = model.fit(data, query, method=method, counts="n", timeout=1e-9)
        except UnjustifiedError:
            continue
        assert query in fit.withheld or fit[query].estimate == pytest.approx(truth, abs=1e-6)


@pytest.mark.parametrize(
    ("graph", "method", "query", "reason"),
    [
        ("X -> Y; {X Y} -> R_Y; R_X", "pairwise", ODDS, "R_Y depends on both X and Y"),
        ("X -> Y; X -> R_X; R_Y", "gee", "E[X | Y]", "R_X depends on X"),
        (CRISS_CROSS, "gee", "E[Y | X]", "R_X depends on Y"),
        (CRISS_CROSS, "eif", "E[X*Y]", "R_Y may depend on X where R_X=0"),
        (CRISS_CROSS, "gee", "logOR(X, Y | R_Y=0)", "does not give|variable given others"),
        (CRISS_CROSS, "pairwise", "E[X]", "odds ratios only"),
        (CRISS_CROSS, "mle", "E[X | Y=1]", "neither levels nor a family"),
        ("X -> Y; X -> R_Y; Y -> R_X", "eif", "E[X]", "may depend on"),
    ],
)
def test_a_method_that_the_graph_does_not_justify_is_refused(graph, method, query, reason):
    with pytest.raises(UnjustifiedError, match=reason):
        Model(graph).fit(DATA, query, method=method)


def test_the_graph_decides_and_names_do_not():
    swapped = DATA.rename(columns={"X": "Y", "Y": "X"})
    fit = Model("Y -> X -> R_Y -> R_X; Y -> R_X").fit(swapped, method="gee")
    assert fit["Y.X"].se == pytest.approx(DESIGN.fit(DATA, method="gee")["beta"].se)
    indicators = {"gone": {"of": "X", "seen": 0}, "lost": {"of": "Y", "seen": 0}}
    model = Model(
        "X -> Y -> gone -> lost; X -> lost",
        {"lost": "Bernoulli(~ X + gone)"},
        indicators=indicators,
    )
    assert model.fit(DATA, method="gee")["X.Y"].se == pytest.approx(fit["Y.X"].se)


def test_equal_rows_make_a_permutation_model_whatever_else_is_known():
    known = ["P(R_Y=1|R_X=0,X=0) = P(R_Y=1|R_X=0,X=1)", "P(R_X=1|Y=0) = 1"]
    model = Model(CRISS_CROSS, {"X": 2, "Y": 2}, known=known)
    assert justification.permutation(model.spec) == ("R_X", "R_Y")
