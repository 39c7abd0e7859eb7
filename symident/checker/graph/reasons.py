"""Why each step of a formula is true: a lemma, and the independences that the lemma needs.

The checker tests these on the graph, and the proof names them. Latents are summed out first: a
node's *parents* here are the earlier nodes that it depends on given all that are earlier, so the
law of the variables and indicators is the product of the tables P(node | parents).
"""

from dataclasses import dataclass

from symident.certificates import steps
from symident.certificates.steps import Independence, Step, System
from symident.checker.separation import ancestors, graph_of, separated
from symident.model.expressions import Names, Sum
from symident.model.spec import Spec


@dataclass(frozen=True)
class Reasons:
    """A page of docs/lemmas, and the independences with which it gives a step."""

    lemma: str
    independences: tuple[Independence, ...] = ()


class Factorisation:
    """A model's graph, as drawn and with its latents summed out."""

    def __init__(self, spec: Spec) -> None:
        self.spec, self.drawn = spec, graph_of(spec)
        self.parents: dict[str, Names] = {}
        latents = set(spec.latents)
        through = {name: self.drawn[name] if name in latents else () for name in spec.nodes}
        districts: list[set[str]] = []
        for name in (name for name in spec.nodes if name not in latents):
            family = ancestors(through, self.drawn[name]) | {name}
            if shared := family & latents:
                family = family.union(*(each for each in districts if each & shared))
                districts = [*(each for each in districts if not each & shared), family]
            self.parents[name] = spec.ordered(family - latents - {name})

    def holds(self, claim: Independence) -> bool:
        """Say whether the graph gives an independence, whatever the state spaces are."""
        graph = self.drawn
        if any(self.parents[name] != graph[name] for name in claim.weights):
            graph = graph | self.parents  # A weight that hides a latent is no factor as drawn.
        graph = graph | dict.fromkeys(claim.weights, ())
        if claim.treatments:
            graph = {n: _without(parents, claim.treatments) for n, parents in graph.items()}
        return separated(graph, claim.left, claim.right, claim.given + claim.weights)

    def complete_in(self, seen: Names) -> Names:
        """Return the variables that are seen whenever these indicators say so."""
        gate_of, gates = self.spec.indicator_of, {None, *seen}
        return tuple(name for name in self.spec.variables if gate_of.get(name) in gates)

    def system(self, step: System) -> tuple[Names, Names]:
        """Return the nodes that a system sums over, and those at whose levels it is solved."""
        if isinstance(step, steps.Block):
            causes = self.spec.ordered(p for name in step.seen for p in self.parents[name])
            return _without(causes, step.seen + step.strata), step.strata
        hiders = step.missing if isinstance(step, steps.Mixture) else (step.indicator,)
        parents = self.parents[step.indicator]
        hidden = tuple(name for name in parents if self.spec.indicator_of.get(name) in hiders)
        return hidden, _without(parents, hidden + step.seen + step.missing)

    def reasons(self, step: Step) -> Reasons:
        """Return the lemma behind a step, and its independences but for those about no node."""
        lemma, claims = self._reasons(step)
        return Reasons(lemma, tuple(claim for claim in claims if claim.left and claim.right))

    def _reasons(self, step: Step) -> tuple[str, list[Independence]]:
        match step:
            case steps.Response(indicator, seen, weights, shadows):
                return "response", [self._responding(indicator, shadows + seen, weights)]
            case steps.Mixture(indicator, seen, missing, shadows):
                return "mixture", [self._responding(indicator, shadows + seen + missing, ())]
            case steps.Tilt(indicator, seen=seen, weights=weights):
                return "known-tilt", [self._responding(indicator, seen, weights)]
            case steps.Block(seen):
                causes = self.spec.ordered(sum(self.system(step), ()))
                others = _without(self.complete_in(seen), causes)
                return "joint-response", [Independence(seen, others, causes)]
            case steps.Conditional(targets, given, seen, weights):
                return "weighting", [Independence(targets, _without(seen, weights), given, weights)]
            case steps.KeptOdds(pair, given, seen):
                sides = [self._one_side(r, pair, given + seen[:k]) for k, r in enumerate(seen)]
                return "kept-odds", sides
            case steps.OddsRatios(nodes):
                hides = {r: self.spec.nodes[r].indicates for r in nodes}
                inside = {r: tuple(v for v in hides[r] if v in hides) for r in nodes if hides[r]}
                claims = [
                    Independence((r,), x, _without(nodes, (r, *x))) for r, x in inside.items()
                ]
                return "no-self-censoring", claims
            case steps.ShadowedOdds():
                return "self-censoring", self._shadowed(step)
            case steps.Identity(left, Sum(over)) if left.treatments:
                treatment, mediator = left.do[:1], left.do[1:]
                covariates = _without(over, mediator)
                return "mediation", [
                    Independence(treatment, mediator + left.given, covariates, (), treatment),
                    Independence(mediator, left.given, treatment + covariates, (), mediator),
                ]
            case steps.Identity(left):
                return "intervention" if left.do else "factorisation", list(step.independences)
            case steps.Deduced():
                return "deduction", []
            case steps.ByPattern():
                return "borrowing", []
            case steps.AtRandom():
                return "at-random", []
        return "factorisation", []

    def _shadowed(self, step: steps.ShadowedOdds) -> list[Independence]:
        """Each indicator is free of its shadows or own variables, and of what others censor."""
        gate_of, shadows, claims = self.spec.indicator_of, dict(step.shadows), []
        for r in (name for name in step.nodes if name in self.spec.indicators):
            gates = shadows.keys() ^ {r}
            free = tuple(
                v for v in step.nodes if gate_of.get(v) in gates or v in shadows.get(r, ())
            )
            claims.append(Independence((r,), free, _without(step.nodes, (r, *free))))
        return claims

    def _responding(self, indicator: str, others: Names, weights: Names) -> Independence:
        parents = self.parents[indicator]
        return Independence((indicator,), _without(others, parents + weights), parents, weights)

    def _one_side(self, indicator: str, pair: Names, given: Names) -> Independence:
        first = Independence((indicator,), pair[:1], pair[1:] + given)
        return (
            first if self.holds(first) else Independence((indicator,), pair[1:], pair[:1] + given)
        )


def _without(names: Names, others: Names) -> Names:
    dropped = set(others)
    return tuple(name for name in names if name not in dropped)
