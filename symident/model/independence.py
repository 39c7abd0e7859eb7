"""Independences that a model's graph implies, whatever the state spaces."""

from collections.abc import Collection, Iterable, Iterator, Mapping

from symident.model.spec import Spec

Parents = Mapping[str, tuple[str, ...]]


def parents_of(spec: Spec) -> Parents:
    return {name: node.parents for name, node in spec.nodes.items()}


def children_of(parents: Parents) -> Parents:
    children: dict[str, list[str]] = {name: [] for name in parents}
    for name, causes in parents.items():
        for parent in causes:
            children[parent].append(name)
    return {name: tuple(effects) for name, effects in children.items()}


def closure(links: Parents, names: Iterable[str], blocked: Collection[str] = ()) -> set[str]:
    """Return the names and all that the links lead to, never entering a blocked name."""
    reached = set(names)
    stack = list(reached)
    while stack:
        for name in links[stack.pop()]:
            if name not in reached and name not in blocked:
                reached.add(name)
                stack.append(name)
    return reached


class Projection:
    """The observable nodes of an ancestral set, with its latents turned into edges.

    A directed path through latents becomes an edge. Nodes that share a latent in this way are
    joined, and a district is a set that such joins connect (Tian and Pearl 2002).
    """

    def __init__(self, spec: Spec, within: Collection[str] | None = None) -> None:
        self.spec = spec
        names = set(spec.nodes if within is None else within)
        drawn, latents = {name: spec.nodes[name].parents for name in names}, set(spec.latents)
        hidden = {name: tuple(p for p in drawn[name] if p in latents) for name in names}
        self.nodes = spec.ordered(names - latents)
        self._latents = {name: closure(hidden, hidden[name]) for name in self.nodes}
        self.parents = {
            name: tuple({p for node in (name, *behind) for p in drawn[node]} - behind)
            for name, behind in self._latents.items()
        }

    def ancestors(self, names: Collection[str], within: Collection[str]) -> tuple[str, ...]:
        return self.spec.ordered(closure(self.parents, names, set(self.nodes) - set(within)))

    def districts(self, names: Iterable[str]) -> list[tuple[str, ...]]:
        """Return the districts of the graph on some nodes, in the order of their last members."""
        growing = dict(self._growing(names))
        absorbed = {other for name, district in growing.items() for other in district - {name}}
        return [self.spec.ordered(growing[name]) for name in growing if name not in absorbed]

    def pillows(self) -> Parents:
        """Return, for each node, the earlier ones that it depends on given all that are earlier.

        They are its district among those, and that district's parents.
        """
        return {
            name: self.spec.ordered(self.with_parents(district) - {name})
            for name, district in self._growing(self.nodes)
        }

    def with_parents(self, names: Collection[str]) -> set[str]:
        return set(names).union(*(self.parents[name] for name in names))

    def _growing(self, names: Iterable[str]) -> Iterator[tuple[str, set[str]]]:
        """Yield each node with its district among itself and the nodes before it."""
        shared: list[tuple[set[str], set[str]]] = []
        for name in names:
            members, latents = {name}, self._latents[name]
            if latents:
                joined = [group for group in shared if group[1] & latents]
                shared = [group for group in shared if not group[1] & latents]
                members = members.union(*(others for others, _ in joined))
                shared.append((members, latents.union(*(behind for _, behind in joined))))
            yield name, members


def without_latents(spec: Spec) -> Parents:
    """Return a DAG on the observable nodes by which their law factorises."""
    return Projection(spec).pillows() if spec.latents else parents_of(spec)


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
    return {name: () if name in names else causes for name, causes in parents.items()}


def confounded(
    parents: Parents,
    causes: Collection[str],
    effects: Collection[str],
    given: set[str],
    cut: Collection[str],
) -> bool:
    """Say whether a back-door path joins a cause to an effect, with no edges into `cut`."""
    graph = {name: tuple(p for p in parents[name] if p not in causes) for name in parents}
    return not separated(without_edges_into(graph, cut), causes, effects, given - set(causes))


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


def needed_seen(spec: Spec, names: Iterable[str]) -> tuple[str, ...]:
    """Return the gates of some variables, with the indicators that could force one of them."""
    direct = gates(spec, names)
    return spec.ordered(direct + spec.forcers(*direct))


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
