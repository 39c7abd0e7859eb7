"""A proof in the making: its numbered assumptions, the lemmas that it cites, and its steps."""

from dataclasses import dataclass, field

from symident.conditions import Condition
from symident.document.blocks import Block, Text
from symident.model.question import Question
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
    """

    question: Question
    result: ResultRecord
    steps: list[tuple[Text, list[Block]]] = field(default_factory=list)
    lemmas: list[str] = field(default_factory=list)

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
        """What the proof calls the assumption that lists the known statements."""
        return "Assumption 3"

    def assumption(self, condition: Condition) -> str:
        """Return what the proof calls one of the result's conditions."""
        first = 4 if self.question.spec.known else 3
        return f"Assumption {first + self.result.typed_conditions.index(condition)}"
