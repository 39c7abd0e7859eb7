"""The projection of latents, against d-separation in networkx."""

import itertools
import random

import networkx as nx
import pytest
from hypothesis import given

from symident.model import independence
from symident.model.document import from_document
from symident.model.independence import Projection, without_latents
from tests.algebra import seeds


def test_districts_follow_paths_through_latents():
    spec = from_document({"graph": "A -> U -> V -> B; U -> C; C <-> D; E", "latent": ["U", "V"]})
    graph = Projection(spec)
    assert set(graph.districts(graph.nodes)) == {("A",), ("B", "C", "D"), ("E",)}
    assert graph.parents["B"] == ("A",)
    assert graph.districts(["B", "D"]) == [("B",), ("D",)]


@pytest.mark.parametrize("seed", range(10))
def test_a_pillow_holds_just_the_earlier_nodes_that_matter(seed):
    rng, names = random.Random(seed), list("ABCDEFGH")
    graph = nx.DiGraph(edge for edge in itertools.combinations(names, 2) if rng.random() < 0.3)
    graph.add_nodes_from(names)
    pillows = without_latents(from_document({"graph": graph, "latent": rng.sample(names, 3)}))
    order = list(pillows)
    for k, name in enumerate(order):
        earlier = set(order[:k])
        separated = {n for n in earlier if nx.is_d_separator(graph, name, n, earlier - {n})}
        assert set(pillows[name]) == earlier - separated


@given(seeds)
def test_d_connection_matches_networkx(rng):
    graph = nx.DiGraph(edge for edge in itertools.combinations("abcdef", 2) if rng.random() < 0.35)
    graph.add_nodes_from("abcdef")
    parents = {name: tuple(graph.predecessors(name)) for name in graph}
    source, cut, *rest = rng.permutation(list(graph)).tolist()
    given = set(rest[: rng.integers(0, 3)])
    found = independence.connected(
        parents, independence.children_of(parents), [source], given, [cut]
    )
    graph.remove_edges_from(list(graph.in_edges(cut)))
    others = set(graph) - given - {source}
    assert set(found) - {source} == {
        n for n in others if not nx.is_d_separator(graph, source, n, given)
    }
