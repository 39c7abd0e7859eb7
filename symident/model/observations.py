"""What the data show of a model whose nodes all have levels: one table for each arm of each sample.

A model with no `[[samples]]` has one observation, its observed law. A sample has one for each value
of its `do`: the law of what it sees among the units `given`. That is a ratio, since the number of
other units is not known.
"""

import math
from collections.abc import Collection
from dataclasses import dataclass, field, replace
from functools import cached_property, lru_cache

from symident.errors import LimitError
from symident.model.expressions import Names, Pins, grid
from symident.model.names import quoted
from symident.model.samples import refuse_empty
from symident.model.spec import SampleDesign
from symident.model.tables import Layout

MAX_OBSERVATIONS = 256

_COUNTABLE = 20_000

Cell = tuple[int, ...]


@dataclass(frozen=True)
class Observation:
    """The joint law of some nodes and seen copies, among some units, under an experiment.

    Attributes
    ----------
    layout : Layout
    nodes : tuple of str
        The axes of its table. The last level of a seen copy is "missing".
    given, do : tuple of (str, int)
        The nodes that pick the units, and those that are set, each with its level.
    sample : SampleDesign or None
        None for the one sample that sees every variable of every unit.

    Examples
    --------
    >>> from symident.model.document import from_document
    >>> trial = {"name": "trial", "sees": ["Y"], "given": "S=1", "do": ["T"]}
    >>> levels = {"T": 2, "Y": 2}
    >>> spec = from_document({"graph": "T -> Y -> S", "variables": levels, "samples": [trial]})
    >>> [arm.cell_probability((1,)) for arm in observations(Layout(spec))]
    ['P(Y=1|do(T=0),S=1)', 'P(Y=1|do(T=1),S=1)']
    """

    layout: Layout = field(repr=False)
    nodes: Names
    given: Pins = ()
    do: Pins = ()
    sample: SampleDesign | None = None

    @property
    def shape(self) -> tuple[int, ...]:
        return self.layout.shape(self.nodes)

    @property
    def size(self) -> int:
        """The number of cells of its table, whether or not they can occur."""
        return self.layout.count_cells(self.nodes)

    @cached_property
    def cells(self) -> list[Cell]:
        """The cells that the model's zeros do not rule out."""
        pins, count = dict(self.do + self.given), len(self.nodes)
        if not (pins and self._has_empty_cells):
            return list(self.layout.cells(self.nodes))
        cells = self.layout.cells(self.nodes + tuple(pins), tuple(dict(self.do)))
        return [cell[:count] for cell in cells if cell[count:] == tuple(pins.values())]

    @cached_property
    def free_cells(self) -> int:
        """The number of those cells less one, or a bound on that if they are many."""
        is_counted = self._has_empty_cells and self.size <= _COUNTABLE
        return (len(self.cells) if is_counted else self.size) - 1

    def within(self, window: Collection[str]) -> "Observation":
        """Return its margin on some variables, with whatever it shows of their indicators."""
        spec = self.layout.spec
        axes = {self.layout.view(name): k for k, name in enumerate(window)}
        nodes = sorted((name for name in self.nodes if name in axes), key=axes.__getitem__)
        shown = (name for name in self.nodes if name in spec.indicators)
        nodes += [name for name in shown if not set(window).isdisjoint(spec.nodes[name].indicates)]
        return replace(self, nodes=tuple(nodes))

    def cell_name(self, cell: Cell) -> str:
        """Write a cell such as X=0,Y=? or, in a sample, trial: Y=1|do(T=0)."""
        name = self.layout.cell_name(self.nodes, cell)
        if self.sample is None:
            return name
        title = f"sample {self.sample.name}" if self.sample.name.isdigit() else self.sample.name
        return f"{title}: {name}{self._condition}"

    def cell_probability(self, cell: Cell) -> str:
        """Write a cell as a query, such as P(X=0,R_X=1|S=1)."""
        return f"{self.layout.cell_probability(self.nodes, cell)[:-1]}{self._condition})"

    @property
    def table_name(self) -> str:
        """Such as P(X, Y* | S=1), where a star marks a seen copy."""
        proxied = self.layout.spec.proxied
        names = (f"{quoted(proxied[n])}*" if n in proxied else quoted(n) for n in self.nodes)
        return f"P({', '.join(names)}{self._condition.replace('|', ' | ', 1)})"

    @property
    def _condition(self) -> str:
        term = self.layout.spec.term
        terms = [f"do({','.join(term(*pin) for pin in self.do)})"] if self.do else []
        terms += [term(*pin) for pin in self.given]
        return f"|{','.join(terms)}" if terms else ""

    @property
    def _has_empty_cells(self) -> bool:
        spec = self.layout.spec
        is_shared = len(spec.indicator_of) > len(spec.indicators)
        is_gated = any(name in spec.indicators for name, _ in self.given)
        return is_shared or is_gated or bool(spec.with_zeros)


@lru_cache(maxsize=8)
def observations(layout: Layout) -> tuple[Observation, ...]:
    """Return all that the data show. An arm of an experiment that can have no unit is left out."""
    spec = layout.spec
    if not spec.samples:
        return (Observation(layout, layout.observed),)
    if sum(math.prod(layout.shape(each.do)) for each in spec.samples) > MAX_OBSERVATIONS:
        raise LimitError(
            f"The samples have more than {MAX_OBSERVATIONS} arms in all, which is the limit."
        )
    refuse_empty(spec)
    found: list[Observation] = []
    for sample in spec.samples:
        given = spec.selection(sample)
        arms = grid({name: range(spec.level_count(name)) for name in sample.do})
        possible = [arm for arm in arms if spec.possible(arm | given, sample.do)]
        nodes, pins = spec.shown(sample), tuple(given.items())
        found += [Observation(layout, nodes, pins, (*arm.items(),), sample) for arm in possible]
    return tuple(found)


def margins(layout: Layout, window: Collection[str]) -> list[Observation]:
    """Return the margin of each observation on some variables, in the order of `observations`."""
    return [observation.within(window) for observation in observations(layout)]
