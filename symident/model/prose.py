"""A model's scope and a query's subject, in words."""

from symident.model.names import listing, probability, quoted
from symident.model.queries import Query
from symident.model.question import Question
from symident.model.spec import Spec


def scope(question: Question) -> str:
    """Say which laws a verdict is about."""
    spec, query, knowledge = question.spec, question.query, question.knowledge
    groups: dict[str, list[str]] = {}
    for name in spec.variables + spec.latents:
        space = _state_space(spec, name)
        groups.setdefault(f"latent, {space}" if name in spec.latents else space, []).append(name)
    parts = [f"{listing(names)} {space}" for space, names in groups.items()]
    free = [name for name in spec.indicators if name not in spec.distributions]
    if question.using:
        parts.append(f"{question.using.text} as the only evidence")
    elif spec.distributions and spec.indicators:
        parts.append(f"{listing(free)} unrestricted" if free else "the mechanism as written")
    if spec.with_zeros:
        parts.append(f"monotone dropout over {listing(spec.monotone)}")
    parts.append(f"{'all other' if spec.with_zeros else 'all'} probabilities positive")
    parts += [f"{quantity.text} known" for quantity in knowledge.quantities]
    parts += [text for text, _ in knowledge.equations]
    if query.counted:
        parts.append("labels count 0, 1, 2, ... in order")
    if query.constant is not None and str(query.constant) != query.text:
        parts.append(f"{query.text} is {query.constant} at every such law")
    return "; ".join(parts)


def _state_space(spec: Spec, name: str) -> str:
    if name in spec.distributions:
        return spec.distributions[name].name
    if spec.is_continuous(name):
        return "continuous" if spec.nodes[name].continuous else "taken as continuous"
    if count := spec.level_count(name):
        return "binary" if count == 2 else f"with {count} levels"
    return "on any state space"


def subject(spec: Spec, query: Query) -> str:
    if query.keyword is None:
        return query.text
    if query.keyword != "parameters":
        law = f"the {query.keyword} law"
        return law if len(query.law) > 6 else f"{law} {probability(map(quoted, query.law))}"
    if not spec.parameters:
        return "the set of all table entries"
    names = f" ({', '.join(spec.parameters)})" if len(spec.parameters) < 8 else ""
    return f"the set of parameters{names}"
