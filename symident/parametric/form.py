"""Say whether identification comes from functional form alone."""

from dataclasses import replace

import numpy as np

from symident.algebra.varieties import Piece
from symident.densities.joint import Joint
from symident.errors import InputError
from symident.identify.rank import generic_rank
from symident.laws.evidence import Evidence
from symident.model.names import listing
from symident.model.queries import Knowledge, Query
from symident.model.query_reader import read_query
from symident.model.spec import numbered
from symident.model.tables import Layout


def without_families(
    joint: Joint, query: Query, nodes: set[str], rng: np.random.Generator
) -> tuple[bool, str] | None:
    """Return whether the same graph fails with free tables, and a note if it does.

    A variable with infinitely many values gets two more levels than any other has, so that no
    finite variable can be a shadow for it. `nodes` are those whose parameters the query names.
    """
    spec = joint.spec
    finite = {
        name: len(joint.cases(name))
        for name in spec.nodes
        if not joint.cases(name)[-1][0].is_Symbol
    }
    count = max([2, *finite.values()]) + 2
    tables = {
        name: replace(node, levels=node.levels or numbered(finite.get(name, count)))
        for name, node in spec.nodes.items()
    }
    free = replace(spec, nodes=tables, known=()).without_families()
    named = query.text.lower() == "parameters" or not (query.law or query.is_table)
    text = "full" if nodes & set(spec.indicators) else "target"
    try:
        try:
            asked = read_query(free, text if query.text.lower() == "parameters" else query.text)
        except InputError:
            asked = read_query(free, text) if named else query
        rank = generic_rank(Evidence(Layout(free), Knowledge(), Piece()), asked, rng)
    except InputError:
        return None
    infinite = [name for name in spec.nodes if name not in finite]
    levels = f", and {count} levels for {listing(infinite)}," if infinite else ""
    return rank.moves_query, (
        f"This comes from functional form alone: with free tables in place of the families{levels} "
        f"the same graph does not identify {asked.text} (rank {rank.rank} of {rank.parameters})."
    )
