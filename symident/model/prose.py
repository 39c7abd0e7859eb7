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
        node = spec.nodes[name]
        count = len(node.levels)
        space = (
            "binary" if count == 2 else f"with {count} levels" if count else "on any state space"
        )
        if spec.is_continuous(name):
            space = "continuous" if node.continuous else "taken as continuous"
        space = node.family.partition("(")[0].strip() or space
        groups.setdefault(f"latent, {space}" if node.role == "latent" else space, []).append(name)
    parts = [f"{listing(names)} {space}" for space, names in groups.items()]
    free = [name for name in spec.indicators if name not in spec.distributions]
    if question.using:
        parts.append(f"{question.using.text} as the only evidence")
    elif spec.distributions and spec.indicators:
        parts.append(f"{listing(free)} unrestricted" if free else "the mechanism as written")
    if spec.with_zeros:
        parts += [
            f"monotone dropout over {listing(spec.monotone)}",
            "all other probabilities positive",
        ]
    else:
        parts.append("all probabilities positive")
    parts += [f"{quantity.text} known" for quantity in knowledge.quantities]
    parts += [text for text, _ in knowledge.equations]
    if query.counted:
        parts.append("labels count 0, 1, 2, ... in order")
    if query.constant is not None and str(query.constant) != query.text:
        parts.append(f"{query.text} is {query.constant} at every such law")
    return "; ".join(parts)


def subject(spec: Spec, query: Query) -> str:
    words = {
        "target": "the target law",
        "full": "the full law",
        "parameters": "the set of all table entries",
    }
    kind = query.keyword
    if kind is None:
        return query.text
    if kind == "parameters" and spec.parameters:
        return (
            f"the set of parameters ({', '.join(spec.parameters)})"
            if len(spec.parameters) < 8
            else "the set of parameters"
        )
    if kind == "parameters" or len(query.law) > 6:
        return words[kind]
    return f"{words[kind]} {probability(map(quoted, query.law))}"
