"""Classify the mechanism, from a graph or from a description of a study."""

import itertools
from dataclasses import dataclass
from functools import partial

from symident.identify import selection
from symident.model.names import probability
from symident.model.question import Question
from symident.teach import phrasing, problems
from symident.teach.diagrams import LETTERS, Diagram
from symident.teach.problems import Part, Posed, confirm
from symident.teach.stable_rng import StableRng

_words = partial(phrasing.words, "mechanism")

_CLASSES = ("MCAR", "MAR", "MNAR")
_STUDIES = {
    "A household survey": {"A": "age", "D": "education", "W": "income", "S": "wealth"},
    "A clinic": {"S": "smoking", "W": "weight", "B": "blood pressure", "H": "heart disease"},
    "A school study": {"F": "family income", "A": "attendance", "M": "marks", "G": "graduation"},
    "A trial": {"T": "treatment", "A": "adherence", "S": "side effects", "Y": "recovery"},
    "An exit poll": {"A": "age", "N": "news habits", "T": "trust", "V": "vote"},
    "A field study": {"S": "soil type", "M": "moisture", "D": "plant disease", "Y": "yield"},
    "A staff survey": {"G": "grade", "H": "working hours", "S": "stress", "L": "sick leave"},
}


@dataclass(frozen=True)
class Given:
    diagram: Diagram
    study: str
    """The study that is described in place of the graph, if one is."""
    target: str
    given: list[str]
    """With `target`, the conditional law that complete cases may or may not give."""
    edges: bool
    """Whether to ask for the edges that make it MNAR."""


def draw(rng: StableRng, difficulty: str) -> Given:
    wanted, unbiased = rng.pick((*_CLASSES, "MAR", "MNAR")), rng.chance(1, 2)
    study = rng.pick(list(_STUDIES)) if difficulty == "medium" else ""
    while True:
        diagram = _diagram(rng, difficulty, list(_STUDIES.get(study) or rng.pick(LETTERS)))
        if not diagram.is_joined or _class(diagram) != wanted:
            continue
        target, *others = rng.shuffled(diagram.variables)
        given = rng.some(others, rng.below(min(3, len(others) + 1)))
        gates = diagram.gates([target, *given])
        if gates and (wanted == "MCAR" or diagram.separated([target], gates, given) == unbiased):
            held = [name for name in diagram.variables if name in given]
            return Given(diagram, study, target, held, difficulty != "easy")


def pose(given: Given) -> Posed:
    diagram, study = given.diagram, given.study
    query = probability([given.target], given.given)
    result = selection.answer(Question.read(diagram.spec, query))
    confirm(result.mechanism == _class(diagram), "a mechanism's class")
    linked = any(a not in diagram.variables for a, b in diagram.edges if b in diagram.indicators)
    path, causes = _plainest_path(diagram), _causes(diagram)
    reasons = _words("classify", study, path, causes, linked, diagram=diagram)
    parts = [
        problems.choice(reasons, _CLASSES, str(result.mechanism)),
        _complete_cases(given, query, bool(result.complete_cases)),
    ]
    if given.edges:
        every = [f"{a}->{b}" for a, b in itertools.permutations(diagram.size, 2)]
        deleted = [f"{a}->{b}" for a, b in _hidden_causes(diagram)]
        parts.append(problems.names(_words("edges", deleted), every, deleted))
    if study:
        indicated = {f"R_{name}": name for name in diagram.missing}
        return _words("story", study, _STUDIES[study], indicated, diagram).passages, parts
    return _words("statement", diagram=diagram).passages, parts


def _diagram(rng: StableRng, difficulty: str, letters: list[str]) -> Diagram:
    if difficulty == "easy":
        count = rng.pick((2, 3, 3))
        return Diagram.random(rng, letters[:count], 1 + rng.below(2), count + rng.below(2) - 1)
    if difficulty == "medium":
        return Diagram.random(rng, rng.some(letters, 3), 2, 3 + rng.below(3))
    diagram = Diagram.random(rng, letters, 2 + rng.below(2), 4 + rng.below(3))
    # A latent causes indicators, and perhaps a variable that can be missing. Were that variable
    # always seen, the edges into the indicators would not be enough to tell the class.
    first, second = rng.some(diagram.indicators, 2)
    children = rng.pick(((), (first, second), (rng.pick(diagram.missing), second)))
    return diagram.with_latent(*children) if children else diagram


def _causes(diagram: Diagram) -> list[tuple[str, str]]:
    """Return the edges by which a variable, or a latent cause of one, enters an indicator."""
    sources = {*diagram.variables, *(p for v in diagram.variables for p in diagram.parents[v])}
    return [(a, b) for a, b in diagram.edges if a in sources and b in diagram.indicators]


def _hidden_causes(diagram: Diagram) -> list[tuple[str, str]]:
    return [(a, b) for a, b in _causes(diagram) if a in (*diagram.missing, "U")]


def _class(diagram: Diagram) -> str:
    if _hidden_causes(diagram):
        return "MNAR"
    return "MAR" if _causes(diagram) else "MCAR"


def _plainest_path(diagram: Diagram) -> list[str]:
    """Return a path that makes the mechanism MNAR, if it is. Self-censoring is preferred."""
    hidden = _hidden_causes(diagram)
    if not hidden:
        return []
    cause, gate = min(hidden, key=lambda edge: (edge[1] != f"R_{edge[0]}", edge[0] == "U"))
    if cause != "U":
        return [cause, gate]
    return [next(v for v in diagram.missing if "U" in diagram.parents[v]), "U", gate]


def _complete_cases(given: Given, query: str, unbiased: bool) -> Part:
    diagram, target, held = given.diagram, given.target, given.given
    gates = diagram.gates([target, *held])
    seen = probability([target], [*held, *(f"{gate}=1" for gate in gates)])
    blockers = {tuple(path): diagram.blocker(path, held) for path in diagram.paths([target], gates)}
    opened = [path for path, node in blockers.items() if node is None]
    confirm(unbiased != bool(opened), "an answer on complete cases")
    words = _words("complete_cases", given, query, seen, gates, blockers, opened)
    return problems.yes_or_no(words, unbiased)
