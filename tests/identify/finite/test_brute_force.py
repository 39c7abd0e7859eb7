"""The engines against enumeration, on random small models."""

import itertools

import sympy
from hypothesis import given, settings
from hypothesis import strategies as st

import symident
from tests.oracle import Toy, rank, toys
from tests.reader import Reader


def draw_query(data, toy):
    kind = data.draw(st.sampled_from(["target", "target", "full", "table", "response"]))
    if kind in ("target", "full"):
        return kind, toy.variables + list(toy.indicates) * (kind == "full"), []
    first, second = data.draw(st.permutations(toy.variables))[:2]
    if kind == "response":
        first = data.draw(st.sampled_from(list(toy.indicates)))
    if data.draw(st.booleans()):
        return f"P({first})", [first], []
    return f"P({first} | {second})", [first], [second]


@settings(max_examples=70)
@given(toys(), st.data())
def test_rank_verdict_and_evidence_agree_with_enumeration(toy, data):
    text, targets, given = draw_query(data, toy)
    known = data.draw(st.sampled_from([None, None, None, *toy.variables]))
    result = toy.model(known=known and f"P({known})").check(text, timeout=5)
    law = toy.random_law(0)
    jacobian = list(toy.slopes(law, toy.observed).values())
    jacobian += toy.gradients(law, [known]) if known else []
    assert (result.parameters, result.rank) == (len(jacobian[0]), rank(jacobian))
    moves = rank(jacobian + toy.gradients(law, targets, given)) > result.rank
    assert result.verdict in (["not-identified"] if moves else ["identified", "generic", "local"])
    assert result.error_bound <= 1e-12
    pair = result.counterexample
    assert not moves or pair or result.timed_out
    if pair and pair.exact:
        first, second = toy.read(pair.first), toy.read(pair.second)
        assert toy.observed(first) == toy.observed(second)
        assert toy.conditional(first, targets, given) != toy.conditional(second, targets, given)
        assert not known or toy.margin(first, [known]) == toy.margin(second, [known])
    from_graph = result.formula and all(
        step["kind"] not in ("algebraic", "known") for step in result.steps
    )
    if from_graph:
        Reader(toy, law).check(result)
    is_claimed = pair or result.verdict != "undecided"
    assert symident.verify(result.to_dict()).valid is (True if is_claimed else None)


@settings(max_examples=40)
@given(toys(), st.data())
def test_conditioning_on_a_set_of_levels(toy, data):
    first, second = data.draw(st.permutations(toy.variables))[:2]
    result = toy.model().check(f"P({first}=1 | {second}>0)", timeout=5)
    law = toy.random_law(0)

    def parts(law):
        table = toy.margin(law, [first, second])
        below = {cell: p for cell, p in table.items() if cell[1] > 0}
        return {
            "above": sum(p for cell, p in below.items() if cell[0] == 1),
            "below": sum(below.values()),
        }

    value, slopes = parts(law), toy.slopes(law, parts)
    pairs = zip(slopes["above"], slopes["below"], strict=True)
    gradient = [a * value["below"] - b * value["above"] for a, b in pairs]
    moves = rank([*toy.slopes(law, toy.observed).values(), gradient]) > result.rank
    assert (result.verdict == "not-identified") == moves
    undeclared = symident.Model(
        toy.model().graph, monotone=toy.monotone, indicators=toy.indicators()
    )
    assert not moves or undeclared.check(result.query).verdict != "identified"


@settings(max_examples=30)
@given(toys())
def test_the_entries_that_are_identified_are_those_in_the_row_space(toy):
    result = toy.model().check(timeout=5)
    law = toy.random_law(1)
    jacobian = list(toy.slopes(law, toy.observed).values())
    entries = [(name, k, row) for name, row in toy.rows() for k in range(1, toy.levels[name])]
    expected = {}
    for i, (name, k, row) in enumerate(entries):
        unit = [int(i == j) for j in range(len(entries))]
        terms = [f"{p}={level}" for p, level in zip(toy.parents[name], row, strict=True)]
        key = frozenset([f"{name}={toy.seen.get(name, k)}", *terms]), name
        expected[key] = rank([*jacobian, unit]) == result.rank
    found = {
        (frozenset(name[2:-1].replace("|", ",").split(",")), name[2:].split("=")[0]): verdict
        for name, verdict in result.entries.items()
    }
    assert {key: verdict != "not-identified" for key, verdict in found.items()} == expected


@settings(max_examples=25)
@given(toys(), st.randoms(use_true_random=False))
def test_the_order_of_the_text_and_the_seed_change_no_verdict(toy, rng):
    nodes = rng.sample(list(toy.levels), len(toy.levels))
    parents = {name: toy.parents[name] for name in nodes}
    levels = {name: toy.levels[name] for name in nodes}
    shuffled = Toy(levels, parents, toy.indicates, toy.latent, toy.monotone, toy.seen)
    a, b = toy.model().check(), shuffled.model().check(seed=7)
    assert (a.verdict, a.rank) == (b.verdict, b.rank)


def two_variable_graphs():
    """Return the graphs on two variables that can both be missing, up to swapping them."""
    optional = ["X -> R_X", "X -> R_Y", "Y -> R_X", "Y -> R_Y"]
    graphs = {}
    for link, gate in itertools.product(
        ["X", "X -> Y", "Y -> X"], ["X", "R_X -> R_Y", "R_Y -> R_X"]
    ):
        for chosen in itertools.product([False, True], repeat=4):
            edges = {link, gate, *itertools.compress(optional, chosen)} - {"X"}
            swapped = {edge.translate(str.maketrans("XY", "YX")) for edge in edges}
            key = min(sorted(edges), sorted(swapped))
            graphs[tuple(key)] = "; ".join(["X; Y; R_X; R_Y", *key])
    return list(graphs.values())


def test_the_two_variable_census(without_singular):
    models = [symident.Model(graph).with_levels(2) for graph in two_variable_graphs()]
    verdicts = {q: [model.check(q).verdict for model in models] for q in ("full", "target")}
    assert len(models) == 74
    unique = [sum(v in ("identified", "generic") for v in verdicts[q]) for q in ("full", "target")]
    assert unique == [26, 28]
    assert [verdicts[q].count("not-identified") for q in ("full", "target")] == [48, 46]


def test_a_generic_full_law_has_one_complex_solution_by_sympy():
    checked = 0
    for graph in two_variable_graphs()[::3]:
        toy = Toy.of(graph, 2)
        if toy.model().check("full").verdict == "not-identified":
            continue
        truth, unknown, symbols = toy.random_law(2), {}, []
        for name, row in toy.rows():
            symbols.append(sympy.Symbol(f"x{len(symbols)}"))
            unknown |= {(name, 1, row): symbols[-1], (name, 0, row): 1 - symbols[-1]}
        observed, prime = toy.observed(truth), 1_000_003
        equations = [
            sympy.expand(
                cell - observed[key].numerator * pow(observed[key].denominator, -1, prime) % prime
            )
            for key, cell in toy.observed(unknown).items()
        ]
        basis = sympy.groebner(equations, *symbols, order="grevlex", modulus=prime)
        assert [sympy.Poly(g, *symbols).total_degree() for g in basis.exprs] == [1] * len(symbols)
        checked += 1
    assert checked > 5
