"""Read `[[samples]]`: what each sample sees, of which units, under which experiment."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import replace

from symident.errors import InputError, LimitError, did_you_mean
from symident.model.groups import members, refuse_setting_part
from symident.model.names import clean, listing, texts
from symident.model.nodes import numbered
from symident.model.spec import SampleDesign, Spec
from symident.serialize import Json

MAX_SAMPLES = 50

_KEYS = ("name", "sees", "given", "do")
_WORD = r"""`[^`]+`|"[^"]+"|'[^']+'|[^\s=,&<>!]+"""
_SETTING = re.compile(rf"\s*({_WORD})\s*==?\s*({_WORD})\s*(?:[,&]|\Z)")


def with_samples(spec: Spec, entries: Json) -> Spec:
    """Return the model with its samples. A node that only selects is binary unless declared."""
    entries = [entries] if isinstance(entries, Mapping) else entries or []
    if not isinstance(entries, list | tuple) or not all(isinstance(e, Mapping) for e in entries):
        raise InputError("Start each sample with a line [[samples]], then give its keys.")
    if len(entries) > MAX_SAMPLES:
        raise LimitError(f"A model may have at most {MAX_SAMPLES} samples.")
    samples = [_read(spec, entry, number) for number, entry in enumerate(entries, start=1)]
    names = [sample.name for sample in samples]
    for name in (name for name in names if names.count(name) > 1):
        raise InputError(f"Two samples are called {name}. Give each its own name.")
    spec = _apart_from_mechanism(replace(spec, samples=tuple(samples)))
    nodes = (spec.nodes[name] for name in spec.selectors)
    blank = [node.name for node in nodes if not (node.levels or node.family or node.continuous)]
    return spec.declaring(dict.fromkeys(blank, numbered(2))) if blank else spec


def _apart_from_mechanism(spec: Spec) -> Spec:
    """Keep a named mechanism from depending on a selector whose value some units do not show.

    One that every sample fixes, that marks strata or that has an indicator is a variable like any.
    """
    if not spec.mechanism or spec.mechanism.kind == "log-linear":
        return spec
    nodes, apart = dict(spec.nodes), set()
    for name in set(spec.selectors).difference(spec.indicator_of):
        labels = {dict(sample.given).get(name) for sample in spec.samples}
        if None in labels and len(labels) == 2:
            apart.add(name)
    for name in spec.indicators:
        parents = tuple(parent for parent in nodes[name].parents if parent not in apart)
        nodes[name] = replace(nodes[name], parents=parents, undrawn=parents)
    return replace(spec, nodes=nodes)


def check_selections(spec: Spec) -> None:
    """Refuse a `given` that names a level which its node does not have."""
    for sample in spec.samples:
        for name, label in sample.given:
            node, text = spec.nodes[name], spec.selection_text(sample)
            if not node.levels:
                message = f"`given` picks a level of {name}. Declare its levels under [variables]."
            elif node.level_named(label) is None:
                message = f"{name} has no level {label}. It has {listing(node.levels)}."
            else:
                continue
            raise InputError(message, text, text.find(name), len(name))


def refuse_empty(spec: Spec) -> None:
    """Refuse a sample whose `given` the zeros or the cut-offs rule out, in each of its arms."""
    for sample in spec.samples:
        if spec.rules_out(spec.selection(sample), sample.do):
            text = spec.selection_text(sample)
            message = f"Sample {sample.name} is empty, since no unit can have {text}."
            raise InputError(message, text, 0, len(text))


def _read(spec: Spec, entry: Mapping[str, Json], number: int) -> SampleDesign:
    if len({str(key).lower() for key in entry}) < len(entry):
        raise InputError(
            f"Sample {number} gives one key twice, in different letter case. Keep one."
        )
    keys = {str(key).lower(): value for key, value in entry.items() if value is not None}
    for key in (key for key in keys if key not in _KEYS):
        hint = did_you_mean(key, _KEYS) or (
            f" It has {listing(_KEYS)}. A key of the model goes above the first line in square "
            "brackets."
        )
        raise InputError(f"A sample has no key {key!r}.{hint}")
    name = clean(keys.get("name", number), "name of a sample")
    given = _settings(spec, ", ".join(texts(keys.get("given"), "given")))
    do = _nodes(spec, keys.get("do"), "do")
    refuse_setting_part(spec.groups, do)
    for node in do:
        if spec.nodes[node].role != "variable":
            raise InputError(f"`do` sets variables, and {node} is not one.")
        if node in given:
            raise InputError(f"In sample {name}, {node} is under both `do` and `given`. Keep one.")
    listed = _nodes(spec, keys["sees"], "sees") if "sees" in keys else spec.variables
    for node in (node for node in listed if node in spec.latents):
        raise InputError(f"{node} is latent, yet sample {name} sees it. Take it out of `latent`.")
    sees = spec.ordered(node for node in listed if node not in given and node not in do)
    return SampleDesign(name, sees, tuple((n, given[n]) for n in spec.ordered(given)), do)


def _nodes(spec: Spec, written: Json, key: str) -> tuple[str, ...]:
    names: Sequence[str] = members(spec.groups, map(clean, texts(written, key)))
    for name in (name for name in names if name not in spec.nodes):
        hint = did_you_mean(name, spec.nodes) or " Add it to the graph."
        if re.search(r"[\s,=]", name):
            hint = f' List names alone, each in its own quotes, as in {key} = ["X", "Y"].'
        raise InputError(f"`{key}` names {name}, but the graph has no such node.{hint}")
    return spec.ordered(names)


def _settings(spec: Spec, text: str) -> dict[str, str]:
    settings: dict[str, str] = {}
    start = 0
    while text[start:].strip():
        if not (match := _SETTING.match(text, start)):
            raise InputError('Write `given` as "S=1", or as "S=1, T=0".', text, start)
        name, label = (clean(word.strip("`\"'")) for word in match.groups())
        if name not in spec.nodes:
            hint = did_you_mean(name, spec.nodes) or " Add it, with an edge from each cause."
            message = f"The graph has no node {name}.{hint}"
        elif name in spec.latents:
            message = f"{name} is latent. A node that no sample sees need not be: take it out."
        elif settings.setdefault(name, label) != label:
            message = f"No unit has two values of {name}."
        else:
            start = match.end()
            continue
        raise InputError(message, text, match.start(1), len(match[1]))
    return settings
