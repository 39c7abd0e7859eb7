import numpy as np
import pandas as pd
import pytest
import statsmodels.formula.api as smf
from scipy import stats

from symident import InputError, Model
from symident.data.matching import read_sample
from symident.data.reading import Reading
from symident.estimate.rows import Rows

MEAN = Model("X -> Y; R_Y", {"X": 2, "Y": 3})
DESIGN = {"weights": "w", "strata": "h", "cluster": "c"}


@pytest.fixture(scope="module")
def data():
    rng = np.random.default_rng(0)
    c = rng.integers(20, size=400)
    x = rng.integers(2, size=400)
    y = (rng.normal(size=20)[c] + x + rng.normal(size=400)).round().clip(0, 2)
    frame = pd.DataFrame({"X": x, "Y": y, "c": c, "h": c % 3, "w": rng.integers(1, 4, 400)})
    return frame.assign(Y=frame.Y.mask((rng.random(400) < 0.2) | (c == 0)))


def variance(data, terms, psu):
    totals = terms.fillna(0).groupby([data.h, psu]).sum().groupby(level=0)
    return (totals.var() * totals.size()).sum()


@pytest.mark.parametrize("cluster", ["c", None])
def test_merged_and_picked_rows_keep_the_variance_of_the_units(data, cluster):
    sample = read_sample(MEAN.spec, data, Reading(**{**DESIGN, "cluster": cluster}))
    rows = Rows.read(MEAN.spec, sample)
    rows = rows.take(rows.where({"R_Y": 1})[::-1])
    psu = data.c if cluster else data.index
    expected = variance(data, data.Y * data.w / data.w.sum(), psu)
    assert len(rows) == 6
    assert rows.covariance(rows.values["Y"][None])[0, 0] == pytest.approx(expected)


def test_counts_are_units_of_their_stratum(data):
    table = data.value_counts(["X", "Y", "h"], dropna=False).reset_index()
    fits = MEAN.fit(data, "E[Y]", strata="h"), MEAN.fit(table, "E[Y]", strata="h", counts="count")
    assert fits[0]["E[Y]"].upper == pytest.approx(fits[1]["E[Y]"].upper)


@pytest.mark.parametrize("method", ["mle", "complete-case", "gee"])
def test_a_slope_has_the_cluster_robust_error_and_a_t_interval(data, method):
    data = data[data.c > 0]
    model = Model("X -> Y; R_Y", {"X": 2, "Y": "Normal(a + b*X, var=v)"})
    slope = model.fit(data, "b", method=method, weights="w", cluster="c")["b"]
    seen = data.dropna()
    options = {"groups": seen.c, "use_correction": False}
    other = smf.wls("Y ~ X", seen, weights=seen.w).fit(cov_type="cluster", cov_kwds=options)
    assert slope.se == pytest.approx(other.bse["X"] * (19 / 18) ** 0.5, rel=1e-4)
    assert slope.upper - slope.estimate == pytest.approx(stats.t.ppf(0.975, 18) * slope.se)


def test_resamples_spread_as_the_design_says(data):
    sample = read_sample(MEAN.spec, data, Reading(**DESIGN))
    rng = np.random.default_rng(0)
    draws = (sample.resampled(rng) for _ in range(1_000))
    totals = [np.nansum(draw.mass * draw.values["Y"]) for draw in draws]
    assert np.var(totals) == pytest.approx(variance(data, data.Y * data.w, data.c), rel=0.12)


def test_the_sample_with_fewest_clusters_sets_the_degrees_of_freedom(data):
    spec = Model("X -> Y; R_Y", samples=[{"name": "a"}, {"name": "b", "sees": ["X"]}]).spec
    assert read_sample(spec, {"a": data, "b": data[["X"]]}, Reading(**DESIGN)).survey.df == 17


def test_faults_of_a_design_are_named(data):
    def notes(frame):
        return " ".join(read_sample(MEAN.spec, frame, Reading(**DESIGN)).notes)

    with pytest.raises(InputError, match="Stratum '9' has only one cluster, in rows 1, "):
        notes(data.assign(h=data.h.mask(data.c == data.c[0], 9)))
    with pytest.raises(InputError, match="row 2 is empty, and every row needs a cluster"):
        notes(data.assign(c=data.c.mask(data.index == 1)))
    with pytest.raises(InputError, match="name of one column"):
        Reading(cluster=data.c)
    assert not notes(data)
    assert "different clusters" in notes(data.assign(c=data.c // 3))
    assert "X=1 lies in a few clusters" in notes(data.assign(X=data.c < 3))


def test_whole_percentages_and_clusters_that_samples_share_get_a_note(data):
    table = {"Y": [0, 1, None], "percent": [50, 30, 20]}
    sample = read_sample(Model("Y; R_Y", {"Y": 2}).spec, table, Reading("percent"))
    assert "taken to count 100 units" in sample.notes[0]
    model = Model("X", {"X": 2}, samples=[{"name": "a"}, {"name": "b"}])
    for shift, is_shared in ((0, True), (20, False)):
        tables = {"a": data, "b": data.assign(c=data.c + shift)}
        notes = read_sample(model.spec, tables, Reading(cluster="c")).notes
        assert any("in the samples a and b" in note for note in notes) == is_shared


@pytest.mark.parametrize("family", ["continuous", "Normal(~ X)"])
def test_a_level_in_one_cluster_has_no_interval(family):
    rng = np.random.default_rng(0)
    cluster = np.arange(200) // 10
    y = np.where(rng.random(200) < 0.8, rng.normal(size=200), np.nan)
    data = {"X": (cluster == 1) * 1, "Y": y, "c": cluster}
    model = Model("X -> Y; R_Y", {"X": 2, "Y": family})
    fit = model.fit(data, ["E[Y | X=0]", "E[Y | X=1] - E[Y | X=0]"], cluster="c")
    assert fit["E[Y | X=0]"].se > 0
    assert fit["E[Y | X=1] - E[Y | X=0]"].lower is None


def test_a_cell_in_one_cluster_has_no_interval():
    cluster, y = np.arange(200) // 10, np.random.default_rng(0).normal(size=200)
    data = {"A": 1 * (cluster <= 9), "B": 1 * (cluster >= 9), "Y": y, "c": cluster}
    model = Model("A -> B; {A B} -> Y", {"A": 2, "B": 2, "Y": "continuous"})
    queries = ["E[Y | A=1, B=0]", "E[Y | A=1, B=1] - E[Y | A=1, B=0]"]
    fit = model.fit(data, queries, method="ipw", cluster="c")
    assert [fit[query].se is None for query in queries] == [False, True]
