"""Independences that a model's graph implies, whatever the state spaces."""

from collections.abc import Collection, Iterable, Mapping

from symident.model.spec import Spec

Parents = Mapping[str, tuple[str, ...]]


def parents_of(spec: Spec) -> Parents:
    return {name: node.parents for name, node in spec.nodes.items()}


def children_of(parents: Parents) -> Parents:
    children: dict[str, list[str]] = {name: [] for name in parents}
    for name, own in parents.items():
        for parent in own:
            children[parent].append(name)
    return {name: tuple(own) for name, own in children.items()}


def closure(links: Parents, names: Iterable[str], blocked: Collection[str] = ()) -> set[str]:
    """Return the names and all that the links lead to, never entering a blocked name."""
    found = set(names)
    stack = list(found)
    while stack:
        for name in links[stack.pop()]:
            if name not in found and name not in blocked:
                found.add(name)
                stack.append(name)
    return found


def without_latents(spec: Spec) -> Parents:
    """Return a DAG on the other nodes by which their law factorises (Tian and Pearl 2002).

    A node's parents are those earlier nodes that it depends on, given all earlier nodes: the ones
    joined to it through latents, and their parents.
    """
    parents = parents_of(spec)
    if not spec.latents:
        return parents
    hidden = {
        n: tuple(p for p in own if spec.nodes[p].role == "latent") for n, own in parents.items()
    }
    families: list[tuple[set[str], set[str]]] = []
    result = {}
    for name in spec.variables + spec.indicators:
        latents = closure(hidden, hidden[name])
        members = {p for node in (name, *latents) for p in parents[node]} - latents
        for shared, others in families:
            if shared & latents:
                latents |= shared
                members |= others
        result[name] = spec.ordered(members)
        if latents:
            families = [f for f in families if not f[0] & latents] + [(latents, members | {name})]
    return result


def connected(
    parents: Parents,
    children: Parents,
    sources: Iterable[str],
    given: Collection[str],
    cut: Collection[str] = (),
    closed: Collection[str] = (),
) -> list[str]:
    """Return the nodes d-connected to the sources, nearest first, with no edges into `cut`.

    A path may end at a `closed` node, but passes it only as a collider.
    """
    queue = [(name, True) for name in sources]
    above, below = {name for name, _ in queue}, set(cut)
    for name, from_child in queue:
        if name in closed and name not in given:
            continue
        # A path turns upward from a child if the node is free, and from a parent if it is given.
        if (
            from_child != (name in given)
            and name not in cut
            and not above.issuperset(parents[name])
        ):
            queue += [(parent, True) for parent in parents[name] if parent not in above]
            above.update(parents[name])
        if name not in given and not below.issuperset(children[name]):
            queue += [(child, False) for child in children[name] if child not in below]
            below.update(children[name])
    return list(dict.fromkeys(name for name, _ in queue if name not in given))


def without_edges_into(parents: Parents, names: Collection[str]) -> Parents:
    return {name: () if name in names else own for name, own in parents.items()}


def confounded(
    parents: Parents,
    causes: Collection[str],
    effects: Collection[str],
    given: set[str],
    cut: Collection[str],
) -> bool:
    """Say whether a back-door path joins a cause to an effect, with no edges into `cut`."""
    graph = {name: tuple(p for p in own if p not in causes) for name, own in parents.items()}
    return not set(effects).isdisjoint(
        connected(graph, children_of(graph), causes, given - set(causes), cut)
    )


def closed_under_indicators(spec: Spec, names: Iterable[str]) -> tuple[str, ...]:
    """Return the smallest set that holds these nodes, and every member's parents and indicator."""
    gates = spec.indicator_of
    links = {
        n: (*node.parents, gates[n]) if n in gates else node.parents
        for n, node in spec.nodes.items()
    }
    return spec.ordered(closure(links, names))


def gates(spec: Spec, names: Iterable[str]) -> tuple[str, ...]:
    """Return the indicators that must be at "seen" for these variables to be seen."""
    return spec.ordered(spec.indicator_of[name] for name in names if name in spec.indicator_of)


def with_earlier_visits(spec: Spec, indicators: Collection[str]) -> tuple[str, ...]:
    """Return the indicators, and those that must say "seen" when these do."""
    return spec.ordered([*indicators, *spec.forcers(*indicators)])


def separated(
    parents: Parents, sources: Iterable[str], others: Iterable[str], given: Collection[str]
) -> bool:
    """Say whether two sets of nodes are d-separated."""
    return set(others).isdisjoint(connected(parents, children_of(parents), sources, given))


def distorting_odds_ratio(
    parents: Parents,
    first: Collection[str],
    second: Collection[str],
    strata: Collection[str],
    indicators: Iterable[str],
) -> str | None:
    """Return an indicator whose selection may change the odds ratio between two sides, if any.

    The chance of being selected is a product: each indicator's chance, in the model's order, given
    those before it. A factor that is free of one side cancels from the odds ratio.
    """
    held = set(strata)
    for name in indicators:
        free_of_first = separated(parents, [name], first, {*second, *held})
        if not free_of_first and not separated(parents, [name], second, {*first, *held}):
            return name
        held.add(name)
    return None
