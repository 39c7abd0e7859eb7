"""Edits change just what they are asked to, and an error is found in the text."""

import threading

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from symident import InputError, Model, ModelText, stopped_by

GROUPED = 'graph = "{}"\ngroups = {{ G = ["a", "b"] }}\n'


@pytest.mark.parametrize(
    ("before", "edge", "after"),
    [
        ("Z -> Y -> R_Y  # why", "Y R_Y", "Z -> Y; R_Y  # why"),
        ("{A B Y} -> R_Y; A -> B", "B R_Y", "{A Y} -> R_Y; A -> B"),
        ("{A B} -> {R_A R_B}", "A R_A", "B -> {R_A R_B}; A -> R_B"),
        ("dag {\n  R_Y <- Y\n  Y -> R_Y\n  Z -> {Y R_Y}\n}", "Y R_Y", "dag {\n  Z -> {Y R_Y}\n}"),
        ("digraph { A, Y -> R_Y [color=red] }", "A R_Y", "digraph { Y -> R_Y [color=red]; A }"),
        ("digraph { R_Y -> Y [dir=back] }", "Y R_Y", "digraph { R_Y; Y }"),
        ("digraph { 1 [label=Y]; 1 -> R_Y }", "Y R_Y", "digraph { 1 [label=Y]; R_Y }"),
        (GROUPED.format("G -> {Y R_Y}"), "a R_Y", GROUPED.format("G -> Y; b -> R_Y")),
        (GROUPED.format("G Y R_G; G* -> R_Y"), "a* R_Y", GROUPED.format("G Y R_G; b* -> R_Y")),
        ('graph = """\r\nY -> R_Y\r\n"""\r\n', "Y R_Y", 'graph = """\r\nY; R_Y\r\n"""\r\n'),
        (
            "graph = '''\nZ -> Y  # one\nY -> R_Y\n'''  # two\n",
            "Y R_Y",
            "graph = '''\nZ -> Y  # one\nR_Y\n'''  # two\n",
        ),
        (
            'graph = [\n  "Y -> R_Y",  # one\n  "Z -> Y",\n]\n',
            "Y R_Y",
            'graph = [\n  "R_Y",  # one\n  "Z -> Y",\n]\n',
        ),
    ],
)
def test_an_edge_is_dropped_where_it_is_written(before, edge, after):
    source = ModelText(before)
    dropped = source.without_edge(*edge.split())
    assert dropped.text == after
    assert set(dropped.with_edge(*edge.split()).model.graph.edges) == set(source.model.graph.edges)


NODES = ["A", "b c", "Y", "R_A", "R_Y"]


@st.composite
def graphs(draw):
    """Chains of braces that follow the order of NODES, in either direction and either syntax."""
    lines = ['A "b c" Y R_A R_Y']
    for _ in range(draw(st.integers(1, 3))):
        places = draw(st.lists(st.integers(-1, 2), min_size=5, max_size=5))
        names = [f'"{name}"' for name, place in zip(NODES, places, strict=True) if place >= 0]
        cuts = sorted(place for place in places if place >= 0)
        ends = [[n for n, cut in zip(names, cuts, strict=True) if cut == k] for k in range(3)]
        ends = [f"{{{' '.join(end)}}}" if end[1:] else end[0] for end in ends if end]
        lines.append(draw(st.sampled_from([" -> ".join(ends), " <- ".join(ends[::-1])])))
    wrapper = draw(
        st.sampled_from(["{}", "dag {{\n{}}}", "digraph {{\n{}}}", 'graph = """\n{}"""'])
    )
    return wrapper.format("".join(f"{line} # note\n" for line in draw(st.permutations(lines))))


@settings(max_examples=40)
@given(graphs(), st.sampled_from(NODES[:3]), st.sampled_from(NODES[3:]))
def test_a_click_changes_one_edge_and_no_comment(text, tail, head):
    source = ModelText(text)
    before = source.model.graph
    edited = (source.without_edge if before.has_edge(tail, head) else source.with_edge)(tail, head)
    assert set(edited.model.graph.edges) ^ set(before.edges) == {(tail, head)}
    assert set(edited.model.graph) == set(before)
    assert edited.text.count("# note") == text.count("# note")


def test_an_edge_that_leaves_no_model_is_refused():
    with pytest.raises(InputError, match="cycle"):
        ModelText("A; B; R_A -> R_B").with_edge("R_B", "R_A")
    with pytest.raises(InputError, match="monotone"):
        ModelText('graph = "A B R_A R_B"\nmonotone = ["A", "B"]').without_edge("R_A", "R_B")
    with pytest.raises(InputError, match="seen copy"):
        ModelText("R_X; Y; {X X*} -> R_Y").without_edge("R_X", "R_Y")


def test_levels_are_changed_where_they_are_declared():
    text = 'graph = "a.1 -> a.2 -> Y"\n[variables]\na.1 = 2  # first\nY = 2\na.2 = 2\n'
    edited = ModelText(text).with_levels("a.1", 3).with_levels("a.2", None)
    assert edited.text == 'graph = "a.1 -> a.2 -> Y"\n[variables]\na.1 = 3  # first\nY = 2\n'


def test_a_suggestion_keeps_the_comments_and_the_other_queries():
    text = '# mine\ngraph = "Y -> R_Y"  # g\nquery = ["E[Y]", "P(Y)"]\n\n[variables]\nY = 2  # y\n'
    source = ModelText(text)
    suggestions = source.model.suggest("P(Y)", most=1)
    assert len(suggestions) > 2
    for suggestion in suggestions:
        edited = source.with_suggestion(suggestion, position=1)
        assert all(comment in edited.text for comment in ("# mine", "# g", "# y", '"E[Y]"'))
        assert edited.model.check(edited.model.queries[1]).verdict == suggestion.verdict


def test_a_suggestion_drops_a_bidirected_edge_where_it_is_written():
    source = ModelText("Z -> Y <-> R_Y  # why")
    drop = next(each for each in source.model.suggest(most=1) if "<->" in each.change)
    assert source.with_suggestion(drop).text == "Z -> Y; R_Y  # why"


@pytest.mark.parametrize(
    "marked",
    [
        "A -> B «->» A",
        'graph = """\nY -> R_Y\nA -> «$»\n"""',
        'graph = "\\"a b\\" -> «R_Y»"',
        'title = "P(Q) is asked"\ngraph = "Y -> R_Y"\nquery = "P(«Q»)"',
        'graph = "Y -> R_Y"\n[variables]\n«Y» = 1',
        'graph = "Y -> R_Y"\n[variables]\nY = "Normal(a, «v»)"',
        'graph = "Y -> R_Y"\n«qeury» = "P(Y)"',
    ],
)
def test_an_error_is_located(marked):
    source = ModelText(marked.replace("«", "").replace("»", ""))
    with pytest.raises(InputError) as caught:
        source.model.check()
    _, start, length = source.locate(caught.value)
    assert (start, start + length + 1) == (marked.index("«"), marked.index("»"))


@pytest.mark.parametrize("text", ["Y -> R_Y", "dag { Y -> R_Y }", 'graph = "Y -> R_Y"'])
def test_a_byte_order_mark_is_dropped(text):
    assert ModelText(f"\ufeff{text}").with_levels("Y", 2) == ModelText(text).with_levels("Y", 2)


def test_a_text_is_never_the_name_of_a_file(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "other").write_text("Y -> R_Y")
    assert [list(ModelText(name).model.graph) for name in ("other", "mar")] == [["other"], ["mar"]]


def test_another_thread_can_stop_a_check():
    stop = threading.Event()
    stop.set()
    with stopped_by(stop):
        assert Model("Z -> Y -> R_Y", {"Z": 2, "Y": 2}).check(timeout=None).timed_out
