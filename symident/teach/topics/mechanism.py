"""Classify the mechanism, from a graph or from a description of a study."""

from dataclasses import dataclass

from symident.identify import selection
from symident.model.names import listing, probability
from symident.model.question import Question
from symident.teach import problems
from symident.teach.diagrams import LETTERS, Diagram
from symident.teach.problems import Inset, Part, Passage, Posed, bullets, confirm
from symident.teach.prose import arrows, maths, tex
from symident.teach.stable_rng import StableRng

TITLE = "Classify the mechanism"
RULES = (
    "A mechanism is MCAR if, at every law of the model, the indicators are independent of the "
    "variables. Otherwise it is MAR if, at every law, the chance of each pattern of missing values "
    "depends only on the values seen in that pattern (Rubin 1976). Here any pattern can occur, so "
    "that means that the indicators are independent of the variables that can be missing, given "
    "those that are always seen. Otherwise it is MNAR."
)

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
    diagram = given.diagram
    target, held = given.target, given.given
    query = probability([target], held)
    result = selection.answer(Question.read(diagram.spec, query))
    confirm(result.mechanism == _class(diagram), "a mechanism's class")
    reason = _reason(diagram)
    shown: list[Passage] = [diagram.described(), Inset(diagram)]
    parts = [
        problems.choice(
            "Is the mechanism MCAR, MAR or MNAR?",
            _CLASSES,
            str(result.mechanism),
            [*(shown if given.study else []), reason],
            reason,
        ),
        _complete_cases(diagram, query, target, held, bool(result.complete_cases)),
    ]
    if given.edges:
        parts.append(_edges(diagram))
    return (_story(diagram, given.study) if given.study else shown), parts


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


def _reason(diagram: Diagram) -> str:
    causes, hidden = _causes(diagram), _hidden_causes(diagram)
    if hidden:
        cause, gate = min(hidden, key=lambda edge: (edge[1] != f"R_{edge[0]}", edge[0] == "U"))
        if cause == "U":
            child = next(v for v in diagram.missing if "U" in diagram.parents[v])
            path = diagram.path_text([child, "U", gate])
            return (
                f"The path {path} joins ${child}$, which can be missing, to an indicator. "
                "$U$ is never seen, so nothing that is always seen blocks it."
            )
        reason = (
            f"The edge ${tex(f'{cause}->{gate}')}$ makes an indicator depend on ${cause}$, which "
            "can be missing. Conditioning on what is always seen cannot block a direct edge."
        )
        if gate != f"R_{cause}":
            reason += " An edge into another variable's indicator is enough."
        return reason
    among = any(a not in diagram.variables for a, b in diagram.edges if b in diagram.indicators)
    aside = (
        " The indicators depend on one another, which does not bear on the class." if among else ""
    )
    if causes:
        return (
            f"Missingness depends on the variables through {arrows(causes)}"
            ", so it is not completely at random. But every variable with an edge into an "
            "indicator is always seen, and conditioning on those blocks every path from the "
            f"other variables to the indicators.{aside}"
        )
    return f"No path joins a variable to an indicator, so the two sets are independent.{aside}"


def _complete_cases(
    diagram: Diagram, query: str, target: str, held: list[str], unbiased: bool
) -> Part:
    gates = diagram.gates([target, *held])
    seen = probability([target], [*held, *(f"{gate}=1" for gate in gates)])
    paths = [(diagram.path_text(p), diagram.block(p, held)) for p in diagram.paths([target], gates)]
    opened = [path for path, block in paths if not block]
    confirm(unbiased != bool(opened), "an answer on complete cases")
    question = f"${target}$ is d-separated from {maths(gates)}"
    if held:
        question += f" given {maths(held)}"
    working: list[Passage] = [f"They are equal at every law exactly when {question}."]
    if opened:
        wrong = f"The path {opened[0]} is open, so the units that are seen are a biased sample."
        working.append(wrong)
    elif paths:
        wrong = f"Every path is blocked: {question}."
        working.append(bullets(f"The path {path} is blocked {block}." for path, block in paths))
    else:
        wrong = f"No path joins ${target}$ to {maths(gates)}."
        working.append(wrong)
    prompt = f"Do complete cases work: is ${tex(seen)} = {tex(query)}$ at every law of the model?"
    return problems.yes_or_no(prompt, unbiased, working, wrong)


def _edges(diagram: Diagram) -> Part:
    edges = [f"{a}->{b}" for a, b in _hidden_causes(diagram)]
    rule = (
        "An edge into an indicator must go if it starts at a variable that can be missing, or at "
        "a latent cause of one. Edges from variables that are always seen, or from other "
        "indicators, may stay."
    )
    return problems.names(
        "Which edges into indicators must be deleted for the mechanism to be MAR or MCAR? "
        "List as few as possible, or write `none`.",
        [f"{a}->{b}" for a in diagram.size for b in diagram.size if a != b],
        edges,
        [f"{rule} So delete {maths(edges)}."],
        rule,
    )


def _story(diagram: Diagram, study: str) -> list[Passage]:
    nouns = _STUDIES[study]
    things = {f"R_{v}": f"whether the entry for {nouns[v]} is filled in" for v in diagram.missing}
    things |= nouns

    def sentence(node: str) -> str:
        causes = [
            "the hidden value itself" if node == f"R_{cause}" else things[cause]
            for cause in diagram.parents[node]
        ]
        if node in nouns:
            return f"There is a direct effect of {listing(causes)} on {nouns[node]}."
        text = f"depends on {' and on '.join(causes)}" if causes else "is pure chance"
        return f"{things[node].capitalize()} {text}."

    told = [node for node in diagram.size if diagram.parents[node] or node not in nouns]
    recorded = listing(f"{nouns[name]} (${name}$)" for name in diagram.variables)
    return [
        f"{study} records {recorded}, each at two levels. Only the entries for "
        f"{listing(nouns[name] for name in diagram.missing)} can be left blank.",
        bullets(map(sentence, told)),
        "There are no other direct effects or common causes. Draw the graph first.",
    ]
