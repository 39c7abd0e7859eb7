"""A model's scope and a query's subject, in words."""

from symident.model.names import listing, probability, quoted
from symident.model.queries import Query
from symident.model.question import Question
from symident.model.spec import Mechanism, SampleDesign, Spec

_MECHANISMS = {
    "mar": "missing at random",
    "no-self-censoring": "no self-censoring",
    "ccmv": "complete-case missing values",
    "acmv": "available-case missing values",
    "ncmv": "neighbouring-case missing values",
}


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
    elif spec.distributions and spec.indicators and not (spec.mechanism or spec.undirected):
        parts.append(f"{listing(free)} unrestricted" if free else "the mechanism as written")
    if spec.mechanism:
        parts.append(mechanism(spec.mechanism))
    if spec.undirected:
        parts.append("a chain graph")
    if spec.functions:
        parts.append(f"{listing(spec.functions)} unrestricted")
    if spec.samples and not question.using:
        shown = [sample_law(spec, sample) for sample in spec.samples]
        parts.append(f"the data are {listing(shown, len(shown))}")
    parts += _positivity(spec)
    parts += [f"{quantity.text} known" for quantity in knowledge.quantities]
    parts += knowledge.stated
    named = {name for statement in question.statements.values() for name in statement.names}
    parts += [
        f"{name} in {spec.intervals[name]}" for name in spec.outside_families if name in named
    ]
    if query.counted:
        parts.append("labels count 0, 1, 2, ... in order")
    if query.constant is not None and str(query.constant) != query.text:
        parts.append(f"{query.text} is {query.constant} at every such law")
    return "; ".join(parts)


def mechanism(given: Mechanism) -> str:
    match given.kind:
        case "pattern graph":
            return f"the pattern graph {' '.join(given.text.replace(';', ',').split())}"
        case "log-linear":
            return f"the log-linear mechanism {given.text}"
    return _MECHANISMS[given.kind]


def sample_law(spec: Spec, sample: SampleDesign) -> str:
    """Write the law that a sample shows, such as P(Z, Y* | do(T), S=1)."""
    copies = {copy: f"{quoted(variable)}*" for copy, variable in spec.proxied.items()}
    shown = (copies.get(name) or quoted(name) for name in spec.shown(sample))
    conditions = [f"do({', '.join(map(quoted, sample.do))})"] if sample.do else []
    if sample.given:
        conditions.append(spec.selection_text(sample))
    return probability(shown, conditions)


def _positivity(spec: Spec) -> list[str]:
    nodes, parts = spec.nodes.values(), []
    if any(node.forced for node in nodes):
        parts.append(f"monotone dropout over {listing(spec.monotone)}")
    if certain := [node.name for node in nodes if node.zeros or node.is_cut_off]:
        parts.append(f"the stated zeros of {listing(certain)}")
    return [*parts, f"{'all other' if parts else 'all'} probabilities positive"]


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
