"""The law that another becomes when its latent classes get other labels."""

from symident.checker.findings import WrongError
from symident.checker.tables.law import Law
from symident.model import relabellings
from symident.model.relabellings import Labels


def relabelled(law: Law, labels: Labels) -> Law:
    layout = law.layout
    if not relabellings.is_allowed(layout, labels):
        raise WrongError("the new labels are not a relabelling of the model's latent classes.")
    point = law.point.copy()
    for name in layout.spec.nodes:
        table = layout.tables[name]
        moved = relabellings.permuted(law.table(name), table.scope, labels)
        point[table.parameters] = moved[table.index >= 0]
    return Law(layout, law.ring, point)
