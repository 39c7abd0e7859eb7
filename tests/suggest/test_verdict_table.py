"""The sentence under a table of verdicts claims no more than its cells."""

from symident import Model


def test_conditional_cells_are_not_called_generic():
    table = Model("Z -> Y -> R_Y; W -> V -> R_V").level_table({"Z": [2, 3], "Y": [2, 3]})
    assert set(table.verdicts.values()) == {"conditional", "not-identified"}
    words = " ".join(str(table).split())
    assert "identified if completeness holds, exactly where" in words
    assert "generically" not in words
