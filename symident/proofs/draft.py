"""A proof in the making: its numbered assumptions, the lemmas that it cites, and its steps."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cached_property

from symident.conditions import Condition
from symident.document.blocks import Block, Group, Paragraph, Strong, Text
from symident.model.names import listing
from symident.model.question import Question
from symident.proofs.notation import Notation
from symident.records import ResultRecord


@dataclass
class Draft:
    """Each kind of argument adds its steps to a draft, and takes its references from it.

    Attributes
    ----------
    question : Question
    result : ResultRecord
    steps : list
        Each step's short title, and its text.
    lemmas : list of str
        The pages of docs/lemmas that were cited, in order.
    wordings : dict
        How a condition is stated as an assumption, where its own text will not do.
    implied : dict
        Each condition that is not stated, with the one from which it follows.
    everywhere : bool
        Whether the steps hold at every law that meets the conditions, and not only at almost all.
    state_spaces : Text
        A clause that says for which state spaces of the open nodes the steps hold.
    shows_pair : bool
        Whether a step has given the result's pair of laws, so that no example need follow.
    model_assumptions : int
        The number of assumptions that make the model, before any condition. A draft about a part
        of the model keeps the whole's.
    """

    question: Question
    result: ResultRecord
    steps: list[tuple[Text, list[Block]]] = field(default_factory=list)
    lemmas: list[str] = field(default_factory=list)
    wordings: dict[Condition, Text] = field(default_factory=dict)
    implied: dict[Condition, Condition] = field(default_factory=dict)
    everywhere: bool = False
    state_spaces: Text = ""
    shows_pair: bool = False
    model_assumptions: int = 0

    def __post_init__(self) -> None:
        spec = self.question.spec
        self.model_assumptions = self.model_assumptions or (
            2 + spec.has_statements + bool(spec.samples)
        )

    @cached_property
    def notation(self) -> Notation:
        return Notation(self.question.spec)

    def step(self, title: Text, *blocks: Block) -> str:
        """Add a step, and return what a later one calls it."""
        self.steps.append((title, list(blocks)))
        return f"Step {len(self.steps)}"

    def cite(self, lemma: str) -> str:
        """Return what the proof calls a lemma, which is then stated with it."""
        if lemma not in self.lemmas:
            self.lemmas.append(lemma)
        return f"Lemma {self.lemmas.index(lemma) + 1}"

    @property
    def factorisation(self) -> str:
        """What the proof calls the assumption that the law follows the graph and the families."""
        return "Assumption 1"

    @property
    def positivity(self) -> str:
        return "Assumption 2"

    @property
    def knowledge(self) -> str:
        """What the proof calls the assumption that lists the restrictions and known statements."""
        return "Assumption 3"

    @property
    def sampling(self) -> str:
        """What the proof calls the assumption that lists the samples."""
        return f"Assumption {self.model_assumptions}"

    def assumption(self, condition: Condition) -> str:
        """Return what the proof calls one of the result's conditions."""
        return self.assumptions([condition])

    def assumptions(self, conditions: Sequence[Condition]) -> str:
        """Return what the proof calls some of the result's conditions together."""
        first, stated = self.model_assumptions + 1, self.stated
        numbers = sorted({first + stated.index(self.implied.get(c, c)) for c in conditions})
        if len(numbers) > 2 and numbers[-1] - numbers[0] == len(numbers) - 1:
            return f"Assumptions {numbers[0]} to {numbers[-1]}"
        word = "Assumptions" if len(numbers) > 1 else "Assumption"
        return f"{word} {listing(map(str, numbers), len(numbers))}"

    @cached_property
    def conditions(self) -> list[Condition]:
        """The result's conditions, with those that only the route needed last."""
        return sorted(self.result.typed_conditions, key=lambda condition: condition.of_route)

    @property
    def stated(self) -> list[Condition]:
        """The conditions that are assumptions of the proof."""
        return [c for c in self.conditions if c not in self.implied]


def labelled(label: Text, blocks: Sequence[Block]) -> Block:
    """Return blocks that open with a label in bold, on the line of their first words."""
    first = blocks[0] if blocks else None
    if isinstance(first, Group) and not first.environment:
        return labelled(label, [*first.blocks, *blocks[1:]])
    if isinstance(first, Paragraph):
        return Group([Paragraph((Strong(label), " ", first.text)), *blocks[1:]])
    return Group([Paragraph(Strong(label)), *blocks])
