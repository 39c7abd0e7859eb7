"""Random sparse models of 5 to 30 nodes, with open, declared and parametric variables mixed.

A node takes its parents from the few variables before it, so the treewidth stays low. Half of the
graphs have a shadow variable planted in them, since chance seldom draws one that is needed.
"""

from campaign.case import Case

_REACH = 3
_NUMBERS = [-2, -1, 1, 2, 3, 4]
_SPACES = {
    "large declared": {"declared": 1},
    "large open": {"open": 1},
    "large mixed": {"declared": 6, "open": 3, "continuous": 1},
    "large families": {"declared": 8, "open": 1, "continuous": 1},
    "strata": {"declared": 6, "open": 1, "continuous": 3},
}


def draw(rng, kind):
    size = rng.randint(5, 30)
    if kind == "large families":
        size = min(size, rng.randint(5, 30))
    case, focus = draw_graph(rng, kind, size)
    declare(case, rng)
    if kind == "large families":
        for name in rng.sample(list(case.levels), rng.randint(1, 4)):
            add_family(case, rng, name)
    case.query = _query(case, rng, focus)
    if not case.known and rng.random() < 0.15:
        case.known = ("P", rng.sample(focus, rng.choice([1, 1, 2])), [])
    return case


def draw_strata(rng):
    """Draw a shadow Z of Y with a family, whose slope may vanish at some values of X."""
    case = Case(
        "strata",
        levels=dict.fromkeys(["U", "X", "Y", "Z", "R_Y"], 2),
        parents={"U": [], "X": [], "Y": [], "Z": ["X", "Y"], "R_Y": ["Y"]},
        indicates={"R_Y": ("Y",)},
        seen={"R_Y": 1},
        latent=("U",),
    )
    for name, parents in rng.choice(
        [{}, *[{"R_Y": ["X", "Y"]}, {"X": ["U"], "R_Y": ["U", "Y"]}] * 2]
    ).items():
        case.parents[name] = parents
    if rng.random() < 0.7:
        case.parents["Y"] = ["X"]
    if not case.parents["X"]:
        case = case.part(["X", "Y", "Z", "R_Y"])
    declare(case, rng)
    if rng.random() < 0.4:
        add_family(case, rng, "X", "Multinomial")
    add_family(case, rng, "Z", rng.choice(["Normal", "Normal", "Normal", "Poisson", "Binomial"]))
    if rng.random() < 0.6:
        cut = 0 if "X" in case.continuous else case.values("X")[0]
        gate = ("[]", "X", 1) if case.vectors else (">", "X", cut)
        case.families["Z"] = (case.families["Z"][0], [("zc0", ()), ("zc1", (gate, "Y"))])
    if rng.random() < 0.1:
        add_family(case, rng, "R_Y")
    options = [("target",), ("P", ["Y"], []), ("P", ["Y"], ["X"]), ("E", "Y", {})]
    case.query = rng.choice([*options, ("parameter", rng.choice(case.parameters))])
    return case


def draw_graph(rng, kind, size, letter="X"):
    """Return a graph with binary nodes, and a few variables around one that may be missing."""
    gates = rng.randint(1, min(6, size // 4 + 1)) if rng.random() < 0.97 else 0
    latent = [f"U{letter}{k}" for k in range(rng.choice([0, 0, 0, 1, 2]) if size > 6 else 0)]
    names = [f"{letter}{k:02}" for k in range(size - gates - len(latent))]
    density = rng.choice([0.15, 0.3, 0.45])
    parents = {name: set() for name in latent}
    for k, name in enumerate(names):
        parents[name] = set(_some(rng, names[max(0, k - _REACH) : k], density))
    start = rng.randrange(len(names) - 2)
    focus = names[start : start + 3]
    motif = rng.choice(["", "", "", "", "shadow", "shadow", "block", "unit"]) if gates > 1 else ""
    if gates == 1:
        motif = rng.choice(["", "", "shadow", "unit"])
    planted = _plant(motif, focus, parents, rng)
    indicates = {f"R_{hidden[0]}": hidden for hidden in planted}
    free = [name for name in names if not planted or name not in focus]
    free.sort(key=lambda name: abs(names.index(name) - start - 1) + rng.uniform(0, 8))
    while free and len(indicates) < gates:
        hidden = tuple(free[: rng.choice([1] * 7 + [2])])
        indicates[f"R_{hidden[0]}"], free = hidden, free[len(hidden) :]
    indicates, before = dict(sorted(indicates.items())), []
    monotone = len(indicates) > 1 and not planted and rng.random() < 0.2
    for indicator, hidden in indicates.items():
        k = names.index(hidden[0])
        near = names[max(0, k - 2) : k + (rng.choice([0, 0, 1]) if monotone else 3)]
        parents[indicator] = set(planted.get(hidden) or _some(rng, near, density))
        if monotone or rng.random() < 0.25:
            parents[indicator].update(before)
        before = [indicator]
    for name in latent:
        k = rng.randrange(len(names))
        near = names[max(0, k - 2) : k + 3]
        near += [r for r, hidden in indicates.items() if hidden[0] in near]
        for child in rng.sample(near, rng.choice([2, 2, 3])):
            parents[child].add(name)
    order = [*latent, *names, *indicates]
    case = Case(
        kind,
        levels=dict.fromkeys(order, 2),
        parents={name: sorted(parents[name], key=order.index) for name in order},
        indicates=indicates,
        seen={r: int(rng.random() > 0.1) for r in indicates},
        latent=tuple(latent),
        monotone=tuple(n for hidden in indicates.values() for n in hidden) if monotone else (),
        known=("P", focus[:1], []) if motif == "unit" else None,
    )
    return case, focus


def declare(case, rng):
    """Give each variable and latent a state space."""
    weights = _SPACES[case.kind]
    for name in [*case.latent, *case.variables]:
        (space,) = rng.choices(list(weights), weights.values())
        if space == "declared":
            case.levels[name] = rng.choice([2, 2, 2, 2, 3] + [4] * (len(case.parents[name]) < 2))
            if name not in case.latent and rng.random() < 0.15:
                case.labels[name] = sorted(rng.sample(_NUMBERS, case.levels[name]))
        elif space == "open" or name in case.latent:
            case.open += (name,)
        else:
            case.continuous += (name,)
            case.levels[name] = 4


def add_family(case, rng, name, family=None):
    """Give a node a regression on its parents, unless it cannot have one."""
    parents = case.parents[name]
    children = [n for n in case.families if name in case.parents[n]]
    if name in case.latent or children or any(p in case.latent and p in case.open for p in parents):
        return
    if name in case.indicates and case.monotone:
        return
    family = family or ("Bernoulli" if name in case.indicates else rng.choice(_FINITE))
    case.levels[name] = {"Bernoulli": 2, "Binomial": 3, "Multinomial": 2}.get(family, 0)
    case.open = tuple(n for n in case.open if n != name)
    case.continuous = tuple(n for n in case.continuous if n != name)
    case.labels.pop(name, None)
    for parent in parents:
        if parent in case.open and parent not in case.continuous:
            case.continuous += (parent,)
            case.levels[parent] = 4
    products = [(), *((_factor(case, rng, p),) for p in parents)]
    if len(parents) > 1 and rng.random() < 0.6:
        # Without the second main effect, that parent has no effect where the first factor is 0.
        dropped = rng.choice([[], [2], [1, 2]])
        products.append((_factor(case, rng, parents[0]), *products[2]))
        products = [product for k, product in enumerate(products) if k not in dropped]
    stem = name.lower().replace("_", "")
    case.families[name] = (family, [(f"{stem}c{k}", term) for k, term in enumerate(products)])


_FINITE = ["Bernoulli", "Bernoulli", "Bernoulli", "Binomial", "Multinomial"]


def _factor(case, rng, parent):
    if parent in case.vectors:
        return "[]", parent, rng.choice([1, 2])
    if parent in case.indicates or rng.random() < 0.6:
        return parent
    if parent in case.continuous:
        return ">", parent, 0
    return rng.choice([">", "=="]), parent, rng.choice(case.values(parent)[:-1])


def _some(rng, names, chance):
    chosen = [name for name in names if rng.random() < chance]
    return rng.sample(chosen, min(2, len(chosen)))


def _plant(motif, focus, parents, rng):
    """Add a motif's edges among variables. Return what its indicators hide, and their parents."""
    first, second, third = focus
    if motif == "shadow":
        parents[second].add(first)
        hidden = rng.choice([first, second])
        return {(hidden,): [hidden, *_some(rng, [third], 0.3)]}
    if motif == "block":
        parents[third].update([first, second])
        return {(first,): [first, second], (second,): [first, second]}
    if motif == "unit":
        parents[second].add(first)
        return {(first, second): [second]}
    return {}


def _query(case, rng, focus):
    first, second, third = rng.sample(focus, 3)
    if rng.random() < 0.2:
        second = rng.choice([name for name in case.variables if name != first])
    options = [
        *[("target",), ("P", [first], []), ("P", [first], [second])] * 2,
        ("full",),
        ("P", [first, third] if third != second else [first], [second]),
        ("do", *sorted([first, second], reverse=True)),
    ]
    if case.families:
        options += [("parameter", rng.choice(case.parameters)), ("parameters",)]
    if first in case.continuous:
        options += [("above", first, rng.choice([-1, 0, 1])), ("point", first, 1)] * 2
    if first not in case.vectors:
        options.append(("E", first, {}))
    discrete = [n for n in (first, second) if n not in (*case.continuous, *case.vectors)]
    if first in discrete:
        options.append(("cell", {first: 1}, {}))
    if len(discrete) == 2:
        options += [("OR", first, second), ("difference", first, second), ("E", first, {second: 1})]
    return rng.choice(options)
