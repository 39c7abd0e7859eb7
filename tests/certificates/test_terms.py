"""A formula's tree is stored under the same keys, and runs through the one walk."""

import json
from fractions import Fraction

from symident import Model
from symident.certificates import terms
from symident.model.expressions import Sum, Term

MEDIATED = Term((), ("Y",), do=("T", "M"), symbol="Q", treatments=(1, 0))


def test_a_tree_is_read_as_it_was_stored():
    ratio = terms.over(Term(("Y",), ("X",), (("X", 1),)), terms.times(Term(("X",)), MEDIATED))
    stored = json.loads(json.dumps(terms.to_document(Sum(("X",), ratio))))
    assert stored["body"]["bottom"]["factors"][1]["symbol"] == "Q10"
    assert terms.from_document(stored) == Sum(("X",), ratio)


def test_pins_stop_at_a_sum_over_the_same_node():
    inner = Sum(("X",), Term(("Y",), ("X",)))
    held = terms.pinned(terms.times(Term(("X",)), inner), (("X", 1),))
    assert held == terms.times(Term(("X",), pins=(("X", 1),)), inner)
    assert terms.free(held) == {"Y"}


def test_a_formula_runs_on_a_table_with_an_empty_cell():
    result = Model("Z -> Y; Z -> R_Y", {"Z": 2, "Y": 2}).check("P(Y=1)")
    counts = {(0, 0): 10, (0, 1): 30, (0, None): 40, (1, 0): 0, (1, 1): 20, (1, None): 0}
    assert result.evaluate(counts) == {"P(Y=1)": Fraction(4, 5)}
