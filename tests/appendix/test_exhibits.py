"""Any values make a table in every format."""

import json

from hypothesis import given, settings
from hypothesis import strategies as st

from symident.appendix.exhibits import ValueTable
from symident.document import latex, markdown
from symident.document.blocks import Math

CELLS = st.none() | st.text(max_size=12) | st.floats() | st.integers() | st.fractions()


@settings(max_examples=20)
@given(st.lists(st.tuples(CELLS, CELLS | st.builds(Math, st.text(max_size=9), st.just("x")))))
def test_any_cells_keep_the_shape_of_a_table(rows):
    table = ValueTable("t", "Title", ["a", "b"], rows)
    stored = json.loads(json.dumps(table.to_dict(), allow_nan=False))
    assert [len(row) for row in stored["rows"]] == [2] * len(rows)
    lines = [
        line
        for line in markdown.write([table.block()], typeset=False).split("\n")
        if line.startswith("|")
    ]
    assert len(lines) == len(rows) + 2
    assert all(line.replace(r"\|", "").count("|") <= 3 for line in lines)
    assert latex.write([table.block()]).count(r"\relax ") >= len(rows) + 1
