"""The edits to a mechanism that is not drawn by arrows, and to the samples. See `edits`."""

from dataclasses import replace

from symident.errors import InputError
from symident.model.graph_syntax import write_name
from symident.model.names import listing, probability, quoted
from symident.model.spec import Mechanism, Spec
from symident.suggest import written
from symident.suggest.edits import Edited, knowing, with_nodes
from symident.suggest.results import Change


def drop_undirected(edge: tuple[str, str], spec: Spec) -> Edited:
    rest = tuple(other for other in spec.undirected if set(other) != set(edge))
    first, second = (written.seen(spec.nodes[name]) for name in edge)
    return with_nodes(replace(spec, undirected=rest), spec.nodes, edge), Change(
        "drop",
        f"Drop the edge {' -- '.join(map(write_name, edge))}",
        f"Whether {first} is independent of whether {second}, given their causes and the "
        "indicators that they are still joined to.",
    )


def drop_term(term: written.Term, spec: Spec) -> Edited:
    """Take an interaction out of a log-linear mechanism, with all that contain it."""
    allowed = [set(each) for each in written.interactions(spec)]
    if set(term) not in allowed:
        raise InputError("The mechanism has lost this term.")
    kept = [each for each in allowed if not each >= set(term)]
    candidates = [*kept, *({name} for name in spec.indicators)]
    largest = [each for each in candidates if not any(each < other for other in kept)]
    formula = " + ".join("*".join(map(quoted, spec.ordered(each)[::-1])) for each in largest)
    mechanism = Mechanism("log-linear", f"~ {formula}")
    text = f"Drop the term {':'.join(map(quoted, term[::-1]))} from the mechanism"
    if len(allowed) - len(kept) > 1:
        text += ", with those that contain it"
    *others, last = (written.meaning(spec, name) for name in term)
    assumption = f"The odds ratio between {last} and {others[-1]} is "
    assumption += f"the same whatever {listing(others[:-1])}" if others[1:] else "1"
    assumption += ", given all the other variables and indicators."
    if others[2:]:
        assumption = f"There is no interaction among {listing([*others, last], len(term))}."
    edited = with_nodes(replace(spec, mechanism=mechanism), spec.nodes, spec.indicators)
    return edited, Change("drop", text, assumption)


def measure(variable: str, position: int, spec: Spec) -> Edited:
    """Let one sample see one more variable."""
    samples = list(spec.samples)
    sample = samples[position]
    samples[position] = sample._replace(sees=spec.ordered([*sample.sees, variable]))
    assumption = f"{variable} is recorded for the units of sample {sample.name}"
    if indicator := spec.indicator_of.get(variable):
        assumption += f", and is missing there as {indicator} says"
    change = Change("measure", f"Measure {variable} in sample {sample.name}", f"{assumption}.")
    return with_nodes(replace(spec, samples=tuple(samples)), spec.nodes), change


def know_selection(selector: str, level: int, spec: Spec) -> Edited:
    text = probability([spec.term(selector, level)], map(quoted, spec.nodes[selector].parents))
    return knowing(spec, [text], f"The chances of selection by {selector} are set by design.")
