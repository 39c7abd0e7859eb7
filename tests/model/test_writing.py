import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from symident.document import escaping
from symident.model import sources
from symident.model.document import from_document
from symident.model.writing import to_toml

NAMES = ["X", "blood pressure", 'a"b', "c\\d", "<e>", "=f", "dag", "node", "é"]


def reloaded(spec):
    return from_document(sources.parse_document(to_toml(spec, (), "a\nremark"), True))


def assert_same(spec):
    again = reloaded(spec)
    assert again == spec


@pytest.mark.parametrize(
    "name", ["monotone-dropout", "criss-cross-multinomial-3", "mediation-counterexample-i"]
)
def test_a_catalog_entry_loads_back(name):
    assert_same(from_document(sources.read_document(name)))


@settings(max_examples=40, deadline=None, derandomize=True)
@given(st.permutations(NAMES), st.randoms(use_true_random=False))
def test_a_random_model_loads_back(names, random):
    *variables, latent, indicator = names[:6]
    order = [latent, *variables, indicator, f"R_{variables[3]}"]
    edges = [
        f"`{a}` {random.choice(['->', '->', '->', '<->'])} `{b}`"
        for k, a in enumerate(order)
        for b in order[k + 1 :]
        if random.random() < 0.25
    ]
    statements = edges + [f"`{name}`" for name in order]
    random.shuffle(statements)
    document = {
        "title": 'A "title" \\',
        "graph": "\n".join(statements),
        "latent": [latent],
        "variables": {variables[0]: 3, variables[1]: ['lo"w', "high"], variables[2]: "continuous"},
        "indicators": {indicator: {"of": variables[:2], "seen": 0}},
        "query": ["full", f"P(`{variables[0]}`)"],
        "known": [f"P(`{variables[0]}`=1)"],
    }
    assert_same(from_document(document))


def test_markdown_keeps_text_as_text():
    from markdown_it import MarkdownIt

    reader = MarkdownIt("commonmark").enable("strikethrough")
    for text in [*NAMES, "1. a", "- b", "---", "# c", "[d](e)", "*f* _g_ ~~h~~", "&amp; `i`", "-1"]:
        opening, inline, _ = reader.parse(escaping.markdown(text))
        assert opening.type == "paragraph_open"
        assert [(child.type, child.content) for child in inline.children] == [("text", text)]
