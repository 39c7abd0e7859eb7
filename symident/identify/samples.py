"""The engines for a model with several samples, whatever its state spaces and families are.

A formula from the graph holds at every law of the DAG whose divisors are not 0, and so under any
restriction. More evidence loses nothing, so what one sample that sees everything identifies stays
identified beside the others.
"""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace

from symident.certificates import terms
from symident.certificates.arguments import BySamples, InWholeSample
from symident.certificates.steps import Identity
from symident.checker.graph.samples import Origin, SampleLedger, alone
from symident.formula.derivation import Derivation
from symident.formula.words import LatexWriter, Writer
from symident.graphical import fusion
from symident.identify import graph
from symident.identify.engine import Engine, run
from symident.identify.facts import (
    Continuum,
    Fact,
    Facts,
    Isolated,
    Note,
    SetAside,
    TimedOut,
    Undecidable,
    Unique,
)
from symident.model.constructs import EVERY, understands
from symident.model.expressions import Term
from symident.model.names import listing, unspaced
from symident.model.question import Question
from symident.model.spec import SampleDesign


def plain_if_one(question: Question) -> Question:
    """Return a question whose only sample sees everything as the plain one that it is."""
    spec = question.spec
    is_plain = len(spec.samples) == 1 and spec.is_whole(spec.samples[0])
    return alone(question, spec.samples[0].name) if is_plain else question


@understands(EVERY)
def formula(question: Question, facts: Facts) -> Iterator[Fact]:
    """Find a formula in the samples' laws that needs no condition."""
    if not question.spec.samples or not graph.is_about_the_law(question):
        return
    steps = fusion.derive(question)
    if steps is not None:
        yield proved(question, steps)


def in_one_sample(deciding: Callable[[Question], Sequence[Engine]]) -> Engine:
    """Return the engine that keeps what the others prove from a sample that sees everything."""

    @understands(EVERY)
    def carried_over(question: Question, facts: Facts) -> Iterator[Fact]:
        spec = question.spec
        whole = next(filter(spec.is_whole, spec.samples), None)
        if not whole or facts.has(Unique):
            return
        plain, own = alone(question, whole.name), Facts(facts.rng)
        for fact in run(deciding(plain), plain, own):
            if isinstance(fact, Unique | Isolated):
                aside = own.get(SetAside) or SetAside(())
                fact = replace(fact, argument=InWholeSample(whole.name, fact.argument, aside.nodes))
            if isinstance(fact, Unique):
                ordered = replace(fact.ordered, samples=spec.samples) if fact.ordered else None
                yield replace(fact, ordered=ordered)
                yield Note(f"The formula reads only sample {whole.name}, which sees everything.")
            elif isinstance(fact, TimedOut | Undecidable) or (
                isinstance(fact, Isolated) and not question.has_tables_only
            ):
                yield fact
            elif isinstance(fact, Continuum):
                return

    return carried_over


def proved(question: Question, steps: Sequence[Identity]) -> Unique:
    """Word the lines that give the query, after the laws that each sample supplies."""
    ledger = SampleLedger(question)
    for step in steps:
        ledger.add(step)
    asked = ledger.asked() or []
    read: dict[tuple[Origin, ...], dict[Term, None]] = {}
    for term in [*(term for step in steps for term in terms.terms(step.right)), *asked]:
        origins = tuple(each for each in ledger.origins(term) if not isinstance(each, int))
        if origins:
            read.setdefault(origins, {})[term] = None
    derivation = Derivation(question.spec)
    writer, setter = Writer(derivation), LatexWriter(derivation)
    query = question.query
    last = [steps[-1].left] if steps else asked
    is_last = query.keyword or any(
        unspaced(writer.tree(x, {})) == unspaced(query.text) for x in last
    )

    def written(by: Writer) -> list[str]:
        lines = [_source_line(by, list(laws), origins) for origins, laws in read.items()]
        lines += [line for step in steps for line in by.lines(step)]
        if query.constant is not None:
            return by.all_lines([], query)
        return lines if is_last else [*lines, by.words(f"{query.text} follows from the above")]

    lines, rows = written(writer), written(setter)
    return Unique(
        writer.join(lines),
        everywhere=True,
        steps=tuple(steps),
        latex=setter.join(rows),
        lines=setter.paired(lines, rows),
        argument=BySamples(),
    )


def _source_line(writer: Writer, laws: Sequence[Term], origins: Sequence[Origin]) -> str:
    names = [each.name for each in origins if isinstance(each, SampleDesign)]
    source = f"read from sample{'s' if names[1:] else ''} {listing(names)}" if names else "known"
    verb = "are" if laws[1:] else "is"
    return ", ".join(writer.tree(law, {}) for law in laws) + writer.words(f" {verb} {source}")
