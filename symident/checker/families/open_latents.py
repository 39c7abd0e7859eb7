"""What an unrestricted indicator can depend on by way of an unrestricted latent.

With X <-> R_Y, the latent may hold all the chance that goes into X. If R_Y can also read X's other
parents, it can then work X out, so the model holds every law of the one with X -> R_Y.
"""

from dataclasses import replace

from symident.model.spec import Spec


def open_latents(spec: Spec) -> set[str]:
    """Return the latents with no levels and no family, that no family uses."""
    used = {node for name in spec.distributions for node in (name, *spec.nodes[name].parents)}
    return {name for name in spec.latents if not spec.nodes[name].levels} - used


def readable(spec: Spec, indicator: str) -> set[str]:
    """Return the nodes on which an unrestricted indicator may depend in any way."""
    nodes = set(spec.nodes[indicator].parents)
    carriers = open_latents(spec) & nodes
    for name in spec.variables:
        parents = set(spec.nodes[name].parents)
        if parents & carriers and parents <= nodes:
            nodes.add(name)
    return nodes


def without_open_latents(spec: Spec) -> Spec:
    """Return the special case in which open latents only pass variables on to indicators."""
    dropped, nodes = open_latents(spec), {}
    for name, node in spec.nodes.items():
        is_free = node.role == "indicator" and name not in spec.distributions
        parents = readable(spec, name) if is_free else set(node.parents)
        if name not in dropped:
            nodes[name] = replace(node, parents=spec.ordered(parents - dropped))
    return replace(spec, nodes=nodes)
