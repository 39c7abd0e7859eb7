"""The argument that refutes a query where some state spaces are open."""

from msgspec import Struct


class BySmallPart(Struct, frozen=True, omit_defaults=True, tag="small-part", tag_field="kind"):
    """The query moves in a part of the graph, even if all but a few nodes are shown.

    The checker chooses the numbers of levels itself.

    Attributes
    ----------
    hidden : tuple of str
        The latents that stay unseen, and the variables that can still be missing.
    nodes : tuple of str
    edges : tuple of tuple of str
        The part's edges, each from parent to child.
    floor : int
        The fewest intervals into which a continuous variable is cut.
    """

    hidden: tuple[str, ...]
    nodes: tuple[str, ...]
    edges: tuple[tuple[str, str], ...]
    floor: int = 2
