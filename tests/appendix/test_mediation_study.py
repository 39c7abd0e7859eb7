"""The mediation paper's simulated laws, and the exhibits of its studies."""

import pytest

from symident.appendix import mediation_study
from symident.appendix.mediation_study import EFFECTS, Scenario, true_values
from symident.sweep import Runner


def test_a_null_variant_is_the_catalogs_whatever_lies_in_the_working_folder(tmp_path, monkeypatch):
    (tmp_path / "mediation-setting-a3").write_text("Y -> R_Y")
    monkeypatch.chdir(tmp_path)
    truths = true_values(Scenario("a3", null=True))
    assert truths[EFFECTS[0]] == pytest.approx(0, abs=1e-9)
    assert (truths["R_Y.intercept"], truths["R_Y.Y"]) == pytest.approx((0.3, 2))


def test_the_studies_give_their_exhibits():
    scenario, runner = Scenario("b1", null=True), Runner()
    figure, table = mediation_study.bias(2, runner, 0, [scenario], size=400)
    assert [boxes.label for boxes in figure.panels[0].series] == ["CC", "MI", "MLE", "OR"]
    assert [row[:3] for row in table.rows] == [
        ["B.I (0)", "NIE", "0.0000"],
        ["B.I (0)", "NDE", "1.0000"],
    ]
    assert all(abs(cell.value) < 30 for row in table.rows for cell in row[3:])
    _, errors = mediation_study.parameters("s12", Scenario("d1"), 2, runner, 0, 400)
    assert len(errors.rows) == 13 + 2
    grid = mediation_study.sensitivity(2, runner, 0, size=1_500, offsets=[0])
    assert all(row[4].value < row[3] < row[5].value for row in grid.rows)
    assert "Simulated data" in grid.notes[0]
