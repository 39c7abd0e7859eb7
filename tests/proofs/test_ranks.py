import pytest

from symident import Model


@pytest.mark.parametrize(
    ("model", "query", "phrases"),
    [
        (Model("Y -> R_Y", {"Y": 2}), "P(Y=1)", ["3 free entries", "rank 2", "raises the rank"]),
        (
            Model("Z -> Y -> R_Y", {"Y": 2, "Z": 2}, known="OR(Z, Y) = 1"),
            "target",
            ["equations of Assumption 3", "rank 3 in dimension 4"],
        ),
        (
            Model("Y -> R_Y", {"Y": 2}, known="P(Y=1) * P(Y=0)"),
            "P(Y=1)",
            ["finitely many values", "full row rank", "A twin that persists"],
        ),
        (
            Model("X -> {Y R_X R_Y}; Y -> R_Y; A"),
            "E[Y]",
            ["leave out A", "X were always seen", "change of P(Y | X) can be undone"],
        ),
        (Model("X -> {Y R_Y}; Y -> R_X; R_X -> R_Y"), "target", ["2 2 9 8", "not a theorem"]),
    ],
)
def test_a_proof_by_ranks_names_its_reasons(model, query, phrases):
    text = " ".join(str(model.prove(query)).split())
    assert [phrase for phrase in phrases if phrase not in text] == []
