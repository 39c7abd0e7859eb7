"""Tell an argument that finds conditional means one at a time."""

import itertools

from symident.certificates.means import ByMeans, FromStatement, FromTotal
from symident.document.blocks import Block, Display, Math, Paragraph, Text
from symident.formula import means as wording
from symident.model.means import Means
from symident.model.question import Question
from symident.proofs.draft import Draft

_SEEN = (
    "Every mean below is taken to exist. The data show it if all of its variables are seen in the "
    "units that it is taken over."
)


def tell(draft: Draft, question: Question, argument: ByMeans) -> None:
    """The question is the draft's, less any nodes set aside."""
    means, draft.everywhere = Means(question), True
    blocks: list[Block] = [Paragraph(_SEEN)]
    for reason, steps in itertools.groupby(argument.steps, lambda step: _reason(draft, step)):
        lines = []
        for step in steps:
            if wording.is_given(means, step):
                found = Math(wording.written(means.leaf(step.found)))
                blocks.append(Paragraph((reason, ", ", found, " is known.")))
            else:
                lines.append(Math(wording.line(means, step)))
        blocks += [Paragraph((reason, ":")), Display(lines)] if lines else []
    if closing := wording.closing(means):
        blocks += [Paragraph("These give the query:"), Display([*map(Math, closing)])]
    draft.step("the means that are not seen", *blocks)


def _reason(draft: Draft, step: FromStatement | FromTotal) -> Text:
    if isinstance(step, FromStatement):
        return f"By {draft.knowledge}"
    weights = f", whose weights are seen, and positive by {draft.positivity}"
    return f"By {draft.cite('total-mean')} over ", draft.notation.nodes([step.node]), weights
