"""Results are saved, read back and described, whatever they hold."""

import pickle
import subprocess
import sys

import pytest

import symident
from symident import InputError, Model, Result
from symident.document import latex, markdown


@pytest.fixture(scope="module")
def colluding():
    return Model("`a b` <-> Z <-> `R_a b`; Z -> `R_a b`", {"a b": 2, "Z": 2}).check("full")


def test_an_obstruction_keeps_its_path_through_json(colluding):
    path = colluding.obstruction
    assert (path.nodes, path.arrows) == (("a b", "Z", "R_a b"), ("<->", "<->"))
    saved = colluding.to_dict()
    assert saved["obstruction"] == {"name": path.name, "edges": "`a b` <-> Z <-> `R_a b`"}
    read = Result.from_dict(saved).obstruction
    assert (read.nodes, read.arrows) == (path.nodes, path.arrows)
    assert read.has_edge("Z", "a b", bidirected=True)
    assert not read.has_edge("Z", "R_a b", bidirected=False)


@pytest.mark.parametrize(
    ("change", "place"),
    [
        ({"rank": "7"}, "rank"),
        ({"notes": "one"}, "notes"),
        ({"at_values": {"rank": 1}}, "at_values"),
        ({"obstruction": {"name": "colluder", "edges": "X => Y"}}, "obstruction"),
        ({"typed_conditions": [{"text": "x", "kind": "magic"}]}, "typed_conditions"),
    ],
)
def test_a_damaged_result_names_the_key(colluding, change, place):
    with pytest.raises(InputError, match=f"damaged.*{place}"):
        Result.from_dict(colluding.to_dict() | change)


def test_a_nested_result_survives_pickling_and_describes_itself():
    sets = symident.load("self-censoring").known_sets()
    copy = pickle.loads(pickle.dumps(sets))
    assert copy == sets and str(copy) == str(sets)
    known, result = copy.sets[0]
    assert type(result) is Result and result.settled
    assert known[0] in copy._repr_html_() and "<svg" in result._repr_html_()


def test_a_result_can_be_written_in_any_format():
    document = symident.load("shadow-variable").check().document()
    for text in (latex.write(document), markdown.write(document)):
        assert "Generically identified" in text and r"\frac{P(" in text


def test_printing_a_result_loads_no_heavy_library():
    code = (
        "import sys, symident; str(symident.load('shadow-variable').check()); print(*sys.modules)"
    )
    loaded = subprocess.check_output([sys.executable, "-c", code], text=True).split()
    assert "symident.document.plain" in loaded
    assert {"jinja2", "latex2mathml", "pandas", "sympy"}.isdisjoint(loaded)
