"""The tables on coarse data, against the paper's numbers."""

from fractions import Fraction

import pytest

from tests.appendix.conftest import text


def test_jaegers_tables(papers):
    assert text(papers["jaeger-table-2"]) == [
        ["P1", "1", "1/27", "1/27", "1/27", "1/27", "yes", "yes"],
        ["P2", "1/4", "4/27", "1/27", "1/27", "1/108", "yes", "no"],
        ["P3", "4/9", "1/27", "4/243", "1/27", "4/243", "no", "no"],
    ]
    assert text(papers["jaeger-maxima"]) == [
        ["{w2}", "0", "1", "0", "1", "yes"],
        ["{w1, w3}", "1/2", "0", "1/2", "1/4", "no"],
    ]
    fit = {name: values for name, *values in papers["jaeger-example-4-12"].rows}
    a, edge = fit["a"]
    assert 364 * a**4 - 928 * a**3 + 884 * a**2 - 375 * a + 60 == pytest.approx(0, abs=1e-6)
    assert edge == Fraction(9, 13)
    assert fit["Factor c"] == [pytest.approx(7**7 * 6**6 / 13**13), Fraction(1, 2916)]
    assert [row[1] for row in papers["private"].rows] == ["F.2, Table 3", "S6, Table S2"]
