"""The mediation paper's simulated laws."""

import pytest

from symident.appendix.mediation_study import EFFECTS, Scenario, true_values


def test_a_null_variant_is_the_catalogs_whatever_lies_in_the_working_folder(tmp_path, monkeypatch):
    (tmp_path / "mediation-setting-a3").write_text("Y -> R_Y")
    monkeypatch.chdir(tmp_path)
    truths = true_values(Scenario("a3", null=True))
    assert truths[EFFECTS[0]] == pytest.approx(0, abs=1e-9)
    assert (truths["R_Y.intercept"], truths["R_Y.Y"]) == pytest.approx((0.3, 2))
