import networkx as nx
from hypothesis import given, settings
from hypothesis import strategies as st

from symident.checker.separation import separated

NODES = "ABCDEFG"
PAIRS = [(a, b) for k, a in enumerate(NODES) for b in NODES[k + 1 :]]


@settings(max_examples=200, derandomize=True, deadline=None)
@given(st.sets(st.sampled_from(PAIRS)), st.permutations(NODES), st.integers(0, 4))
def test_separation_agrees_with_networkx(edges, order, count):
    dag = nx.DiGraph(edges)
    dag.add_nodes_from(NODES)
    graph = {name: list(dag.predecessors(name)) for name in NODES}
    left, right, held = {order[0]}, set(order[1:3]), set(order[3 : 3 + count])
    assert separated(graph, left, right, held) == nx.is_d_separator(dag, left, right, held)
