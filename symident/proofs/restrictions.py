"""The steps that rest on a model's restrictions, in words."""

from symident.certificates import steps
from symident.certificates.terms import Line
from symident.document.blocks import Block, Display, Items, Math, Paragraph, Text
from symident.formula import pattern_lines
from symident.model.expressions import held
from symident.model.restrictions import Independent
from symident.proofs.draft import Draft
from symident.proofs.notation import ended

_SOLVES = " is the one positive solution of"


def deduced(draft: Draft, step: steps.Deduced) -> list[Block]:
    opening = (
        "In each line, the first two independences are weaker forms of ones that the model states, "
        "that its graph gives, or that an earlier line ends with. The third follows by "
        f"{draft.cite('deduction')}."
    )
    items: list[Text] = []
    for each in step.deductions:
        first, second, last = (
            _stated(draft, x) for x in (each.first, each.second, each.conclusion)
        )
        rule = "intersection" if each.is_intersection else "contraction"
        items.append((first, " and ", second, " give ", last, f", by {rule}."))
    return [Paragraph(opening), Items(items, "bullet")]


def borrowed(draft: Draft, step: steps.ByPattern) -> list[Block]:
    opening = (
        "In each line, the last factor is the law of some variables given the others, among some "
        "units. By the model's equal laws and independences, it is their law among the units on "
        "the left too. By positivity, the units that lend it occur wherever those do. So by "
        f"{draft.cite('borrowing')},"
    )
    closing = "Each right side holds only what is observed, or sums of it and of earlier lines."
    spec = draft.question.spec
    lines = [*pattern_lines.borrowed(spec, step, in_full=True), *pattern_lines.total(spec, step)]
    return [Paragraph(opening), *_displayed(draft, lines), Paragraph(closing)]


def at_random(draft: Draft, step: steps.AtRandom) -> list[Block]:
    opening = (
        "By the model's restrictions, what each pattern hides has, given what it shows, the law "
        "that it has among all units. Complete cases can occur at every value that the "
        f"variables can have. So {draft.cite('at-random')} applies, and the observed law "
        "determines this law"
    )
    first, *rest = pattern_lines.at_random(draft.question.spec, step)
    if first.kind == "text":
        return [Paragraph(f"{opening}.")]
    notation = draft.notation
    solving = opening, ". At those values, ", notation.tree(first.left), _SOLVES
    equation = ended(notation.equation(first.side, first.right), ".")
    return [Paragraph(solving), Display([equation]), Paragraph("Then"), *_displayed(draft, rest)]


def _displayed(draft: Draft, lines: list[Line]) -> list[Block]:
    formulas = [draft.notation.equation(x.left, x.right) for x in lines if x.kind == "equals"]
    marks = [","] * (len(formulas) - 1) + ["."]
    return [Display([*map(ended, formulas, marks)])] if formulas else []


def _stated(draft: Draft, claim: Independent) -> Math:
    levels = held(claim.context)
    return draft.notation.independence(claim.left, claim.right, (*claim.given, *levels), levels)
