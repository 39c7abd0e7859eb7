"""A graph with no indicator says so first, whatever its nodes are called."""

import re

import pytest

from symident import Model

SAYS = "The graph has no response indicator"
DATA = {"dose": [0, 0, 1, 1, 0, 1], "dropout": [0, 1, 0, 1, 1, 1]}


@pytest.mark.parametrize("name", ["missing_score", "dropout", "r"])
def test_check_says_so_first_and_names_no_mechanism(name):
    result = Model(f"dose -> score -> {name} <- dose").check()
    assert (result.mechanism, result.complete_cases) == (None, None)
    assert SAYS in result.to_dict()["notes"][0]
    assert str(result).startswith(SAYS) and str(result).count(SAYS) == 1
    page = result._repr_html_()
    assert page.index(SAYS) < page.index("Identified")
    assert not re.search("MC?AR|Complete cases", str(result) + page)


def test_the_other_commands_say_so_first():
    model = Model("dose -> dropout", {"dose": 2, "dropout": 2}, query="P(dropout=1)")
    answers = model.suggest(), model.level_table({"dose": [2, 3]}), model.fit(DATA)
    for answer in (*answers, model.bounds(DATA), model.known_sets()):
        assert str(answer).startswith(SAYS)
