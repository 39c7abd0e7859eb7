"""`prove`."""

from typing import TYPE_CHECKING, Any

import click

from symident import outputs
from symident.cli import options
from symident.cli.common import load, reporting, width, working

if TYPE_CHECKING:
    from symident.proofs.proof import Proof


@click.command()
@click.argument("model", metavar="MODEL|RESULT.json")
@click.option("--out", "-o", metavar="FILE", help="Write a .tex, .md, .html or .txt file.")
@click.option(
    "--format",
    "-f",
    "kind",
    type=click.Choice(("text", "latex", "markdown", "html"), case_sensitive=False),
    help="By default the one that the ending of --out gives, or else text.",
)
@click.option("--query", "-q", help="The query. By default, the model's first.")
@options.known
@options.using
@options.levels
@options.flag("--lemma-proofs", help="Prove the lemmas too, and do not only state them.")
@options.timeout
@options.force
def prove(model: str, out: str | None, kind: str | None, force: bool, **keys: Any) -> None:
    """Write a verdict's proof, as for the appendix of a paper.

    Give a model, as for `check`, or a result saved by `check --json`, which is rechecked first.
    """
    from pathlib import Path

    from symident.proofs.proof import format_of, written

    out = None if out == "-" else out
    with reporting(""):
        outputs.refuse_existing([out], force)
        kind = kind or (format_of(out) if out else "text")
    text = written(_proof(model, **keys), kind, width())
    if out:
        with reporting(""):
            outputs.write({Path(out): text}, force)
    click.echo(f"Wrote {out}." if out else text, nl=bool(out))


def _proof(source: str, levels: tuple[str, ...], lemma_proofs: bool, **keys: Any) -> "Proof":
    from symident.api.pages import prove_saved

    if not source.lower().endswith(".json"):
        model = load(source, levels)
        with working(source) as progress:
            return model.prove(lemma_proofs=lemma_proofs, progress=progress, **keys)
    if levels or keys["query"] or keys["known"] or keys["using"]:
        raise click.UsageError("A saved result has its own question. Give a model to ask another.")
    with reporting(source):
        return prove_saved(source, lemma_proofs, keys["timeout"])
