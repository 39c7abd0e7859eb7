"""What `[[samples]]` do to a likelihood.

A unit of a sample has the density of what it shows, with the nodes under `do` set from outside,
over the probability of `given`. Where selection depends on a node with no law, both are taken
given that node and its parents, so that its law cancels: a truncated regression is fitted given
its covariates.
"""

from collections.abc import Collection, Mapping

import numpy as np

from symident.model import independence
from symident.model.names import listing
from symident.model.spec import SampleDesign, Spec
from symident.numerics.arrays import Bools, Columns

ORIGIN = "[[samples]]"
"""The column of a set of units that holds the position of each one's sample."""


def recorded(spec: Spec, design: SampleDesign) -> set[str]:
    """Return the nodes of which a sample has a value, wherever no indicator hides it."""
    indicators = (spec.indicator_of.get(name, name) for name in design.sees)
    return {*design.sees, *design.do, *dict(design.given), *indicators}


def above(spec: Spec, design: SampleDesign, names: Collection[str]) -> set[str]:
    """Return the nodes whose laws make up that of some others, under a sample's experiment."""
    parents = independence.without_edges_into(independence.parents_of(spec), design.do)
    return independence.closure(parents, names).difference(design.do)


def obstacle(spec: Spec, unrestricted: Collection[str]) -> str | None:
    """Name a node with no law that some sample would have to sum over, if there is one."""
    for design in spec.samples:
        shown = recorded(spec, design)
        for name in spec.ordered(above(spec, design, shown).intersection(unrestricted)):
            if unseen := [n for n in (name, *spec.nodes[name].parents) if n not in shown]:
                return f"{name} needs a family, since sample {design.name} does not see {unseen[0]}"
    held = [conditioned_on(spec, design, unrestricted) for design in spec.samples]
    is_empty = all(map(set.issuperset, held, (recorded(spec, d) for d in spec.samples)))
    if is_empty and (free := spec.ordered(set[str]().union(*held).intersection(unrestricted))):
        return f"{free[-1]} needs a family, since it bears on which units are in a sample"
    return None


def conditioned_on(spec: Spec, design: SampleDesign, unrestricted: Collection[str]) -> set[str]:
    """Return the nodes at whose values the probability of being in a sample is taken."""
    given = dict(design.given)
    free = above(spec, design, given).intersection(unrestricted)
    return {*given, *design.do, *free, *(p for name in free for p in spec.nodes[name].parents)}


def rows_under(spec: Spec, values: Columns, with_given: bool = False) -> dict[str, Bools]:
    """Say in which rows each node is under `do`, and if asked for, under `given` too."""
    rows: dict[str, Bools] = {}
    for k, design in enumerate(spec.samples if ORIGIN in values else ()):
        for name in (*design.do, *(dict(design.given) if with_given else ())):
            rows[name] = rows.get(name, np.False_) | (values[ORIGIN] == k)
    return rows


def representative(spec: Spec, covariates: Collection[str], held: Mapping[str, float]) -> list[int]:
    """Return the samples in which some nodes have their joint law, given the nodes that are held.

    The nodes must include their parents.
    """

    def is_fair(design: SampleDesign) -> bool:
        given = spec.selection(design).items()
        others = [n for n, level in given if n not in covariates or held.get(n) != level]
        touched = above(spec, design, others).union(design.do)
        return touched.isdisjoint(covariates) and recorded(spec, design).issuperset(covariates)

    return [k for k, design in enumerate(spec.samples) if is_fair(design)]


def unrepresented(covariates: Collection[str]) -> str:
    return (
        f"This needs the law of {listing(covariates)} in the whole population, and no sample "
        "shows it without selection or an experiment. If their families or their levels are known, "
        "declare them under [variables]."
    )
