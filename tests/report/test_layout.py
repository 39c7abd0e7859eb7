"""The geometry of pictures, read back from their SVG where it can be."""

import itertools
import random
import re
from xml.etree import ElementTree

import numpy as np
import pygraphviz
import pytest

import symident
from symident import Model
from symident.report import layout, pictures
from symident.report.diagram import lay_out
from symident.report.shapes import text_width


def random_model(seed):
    rng = random.Random(seed)
    names = [f"V{k}{'w' * rng.choice([0, 0, 4, 12])}" for k in range(rng.choice([3, 4, 10, 25]))]
    chance = rng.uniform(1.5, 5) / len(names)
    pairs = [pair for pair in itertools.combinations(names, 2) if rng.random() < chance]
    lines = [f"{a} {rng.choices(['->', '<->'], [9, 1])[0]} {b}" for a, b in pairs]
    lines += [f"{rng.choice(names)} -> R_{name}" for name in rng.sample(names[1:], len(names) // 2)]
    return Model("; ".join(names + lines), latent=names[:1])


def svg(model):
    return ElementTree.fromstring(model.draw(obstruction=False))


def points_along(path):
    controls = np.array(re.findall(r"[-\d.]+", path.get("d")), float).reshape(-1, 2)
    t = np.linspace(0, 1, 50)[:, None]
    weights = np.hstack([(1 - t) ** 3, 3 * t * (1 - t) ** 2, 3 * t**2 * (1 - t), t**3])
    return np.vstack([weights @ controls[k : k + 4] for k in range(0, len(controls) - 1, 3)])


@pytest.mark.parametrize("seed", range(30))
def test_nothing_overlaps_or_leaves_the_view_box(seed):
    picture = svg(random_model(seed))
    size = np.array(picture.get("viewBox").split()[2:], float)
    rects = [g.find("{*}rect") for g in picture.findall("{*}g") if "node" in g.get("class")]
    x, y, width, height, radius = np.array(
        [[rect.get(key) for rect in rects] for key in ("x", "y", "width", "height", "rx")], float
    )
    half = np.column_stack([width, height]) / 2
    centre = np.column_stack([x, y]) + half
    overlaps = (abs(centre[:, None] - centre) < half[:, None] + half).all(axis=2)
    assert overlaps.sum() == len(rects)
    assert (centre - half > 0).all() and (centre + half < size).all()
    for path in picture.findall(".//{*}path"):
        points = points_along(path)
        assert (points > 0).all() and (points < size).all()
        beyond = np.maximum(0, abs(points[:, None] - centre) - half + radius[:, None])
        assert (np.linalg.norm(beyond, axis=2) > radius - 0.3).all()


@pytest.mark.parametrize("seed", range(10))
def test_arrows_point_at_their_heads_and_indicators_stay_near(seed):
    diagram = lay_out(random_model(seed).spec)
    for arrow in diagram.arrows:
        assert 0 < arrow.head.distance(arrow.heads[0][0]) < 2
    boxes = {box.name: box for box in diagram.boxes}
    for name, box in boxes.items():
        if box.kind == "indicator" and not diagram.is_row:
            assert boxes[name[2:]].distance(box.centre) < box.width / 2 + 50


def test_a_textbook_model_keeps_its_row_and_a_long_one_does_not():
    assert lay_out(symident.load("criss-cross-binary").spec).is_row
    assert not lay_out(Model(" -> ".join(f"V{k}" for k in range(15))).spec).is_row


def test_graphviz_gets_no_name_and_gives_the_same_picture_twice(monkeypatch):
    texts, read = [], pygraphviz.AGraph
    monkeypatch.setattr(
        pygraphviz, "AGraph", lambda string: texts.append(string) or read(string=string)
    )
    model = Model(" -> ".join(f'`secret"]; {k}`' for k in range(12)))
    assert model.draw(obstruction=False) == model.draw(obstruction=False)
    assert texts and not any("secret" in text for text in texts)


def test_edges_beyond_the_effort_are_drawn_and_counted(monkeypatch):
    monkeypatch.setattr(layout, "_MOST_STEPS", 11)
    diagram = lay_out(Model(" -> ".join(f"V{k}" for k in range(12)) + "; V0 -> V11").spec)
    assert len(diagram.arrows) == 12 and "behind a node: 1" in pictures.svg(diagram)


def test_the_legend_wraps_and_the_description_names_each_edge():
    members = [f"covariate_number_{k}" for k in range(9)]
    graph = "C -> Y1 -> Y2 -> R_Y2; C -> R_Y1"
    picture = svg(Model(graph, groups={"C": members}, monotone=["Y1", "Y2"]))
    width, height = float(picture.get("width")), float(picture.get("height"))
    keys = picture.findall("{*}g[@class='key']/{*}text")
    assert all(name in " ".join(key.text for key in keys) for name in [*members, "monotone"])
    for key in keys:
        assert float(key.get("x")) + text_width(key.text, 11) < width < 400
        assert float(key.get("y")) < height - 6
    assert "Y2 causes R_Y2" in picture.find("{*}desc").text


def test_an_obstruction_is_marked_where_it_passes_through_a_group():
    model = Model("G -> Y -> R_G -> R_Y; G -> R_Y", groups={"G": ["a", "b"]}, query="full")
    marked = model.draw().partition("obstruction (criss-cross)")[2]
    assert all(f"{a} causes {b}" in marked for a, b in [("G", "R_Y"), ("Y", "R_G"), ("R_G", "R_Y")])


def test_the_remarks_say_what_is_hidden_and_which_arrows_are_a_groups():
    model = Model(
        "G -> Y; a -> M; Z; R_Z; W",
        groups={"G": ["a", "b"]},
        indicators={"M": {"of": ["Y"]}, "R_Z": {"of": ["Z", "W"]}},
    )
    assert lay_out(model.spec).remarks == [
        "group G: a and b (the arrows among them stand for any dependence)",
        "M hides Y",
        "R_Z hides Z and W",
    ]
