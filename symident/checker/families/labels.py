"""Compare a law of families with its image under other labels for the classes of latents.

If each node's density is the same at the relabelled values, then so is the density of all that is
seen, in any sample (docs/lemmas/relabelling.md). No integral is needed.
"""

from collections.abc import Iterator

import sympy

from symident.checker.families.densities import Densities, State
from symident.checker.findings import WrongError
from symident.errors import UnsettledError
from symident.model.certain_events import refuse_unreached
from symident.model.relabellings import Labels


def matching_states(model: Densities, labels: Labels) -> Iterator[tuple[str, State, State]]:
    """Yield each node that has a density, with each state of its family, old and new."""
    spec = model.spec
    for name, order in labels.items():
        if name not in spec.latents or sorted(order) != [*range(spec.level_count(name))]:
            raise WrongError("the pair's new labels are not those of a latent's classes.", name)
    for sample in spec.samples:
        refuse_unreached(spec, sample.do)
    for name, node in spec.nodes.items():
        family = (*node.parents, name)
        if name in model.unrestricted:
            is_free = node.role == "indicator" and not node.zeros
            if not is_free and not labels.keys().isdisjoint(family):
                raise UnsettledError(f"the law of {name} is not given, so it cannot be relabelled.")
            continue
        for state in model.states(family, {}):
            moved = (other for other in labels if other in state)
            image = {**state, **{n: (sympy.Integer(labels[n][int(state[n][0])]),) for n in moved}}
            if not model.is_possible(image):
                raise WrongError("the new labels do not keep the model's zeros.", name)
            yield name, image, state
