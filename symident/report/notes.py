"""Where an answer's notes go. One that changes how all the rest is to be read comes first."""

from collections.abc import Iterable

from symident.document.blocks import Group, Paragraph
from symident.model.roles import NO_INDICATOR


def opening(notes: Iterable[str]) -> list[str]:
    """Return the sentences that go before the verdict."""
    return [note for note in notes if note == NO_INDICATOR]


def closing(notes: Iterable[str]) -> list[str]:
    """Return the other notes, each as a paragraph."""
    return [f"Note: {note}" for note in notes if note != NO_INDICATOR]


def paragraphs(sentences: Iterable[str]) -> Group:
    """Return paragraphs that belong together."""
    return Group([*map(Paragraph, sentences)])
