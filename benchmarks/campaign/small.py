"""Random models of one to four variables, small enough for every check."""

import itertools

from campaign.case import Case

_KINDS = {"categorical": 62, "open": 25, "finite families": 9, "continuous families": 4}


def draw(rng):
    (kind,) = rng.choices(list(_KINDS), _KINDS.values())
    count = {"continuous families": [1, 2, 2], "finite families": [2, 2, 3]}
    names = list("ABCD"[: rng.choice(count.get(kind, [2, 2, 3, 3, 3, 3, 4]))])
    latent = ("U",) if kind != "continuous families" and rng.random() < 0.2 else ()
    missable = sorted(rng.sample(names, rng.randint(1, min(len(names), 3))))
    indicates = {f"R_{name}": (name,) for name in rng.sample(missable, len(missable))}
    monotone = ()
    if len(missable) > 1 and rng.random() < 0.15:
        indicates = {f"R_{name}": (name,) for name in missable[2:]} | {"S": tuple(missable[:2])}
    if len(indicates) > 1 and rng.random() < 0.2:
        monotone = tuple(name for hidden in indicates.values() for name in hidden)
    order, density = [*latent, *names, *indicates], rng.choice([0.25, 0.4, 0.55])
    parents = {
        name: [p for p in order[:k] if rng.random() < density + 0.2 * (name in names)]
        for k, name in enumerate(order)
    }
    for before, after in itertools.pairwise(indicates if monotone else ()):
        parents[after] = [p for p in order if p in parents[after] or p == before]
    levels = dict.fromkeys(order, 2)
    for name in rng.choices([*latent, *names], k=rng.choice([0, 1, 1, 2]) * (len(names) < 4)):
        levels[name] += 1
    seen = {r: int(rng.random() > 0.15) for r in indicates}
    case = Case(kind, levels, parents, indicates, seen, latent, monotone)
    if kind == "open":
        case.open = tuple(n for n in [*latent, *names] if rng.random() < 0.8) or (names[0],)
    elif kind != "categorical":
        _add_families(case, rng)
    case.query = _query(case, rng)
    if rng.random() < 0.25:
        _add_known(case, rng)
    return case


def _add_families(case, rng):
    for name, parents in case.parents.items():
        continuous = case.kind == "continuous families" and name not in case.indicates
        if name in case.latent or rng.random() < 0.3 * (not continuous):
            continue
        if case.monotone and name in case.indicates:
            continue
        family = "Bernoulli" if case.levels[name] == 2 else "Binomial"
        if continuous and (name == case.variables[-1] or rng.random() < 0.7):
            family, case.levels[name] = (
                rng.choice(["Normal", "Normal", "Poisson", "Exponential"]),
                0,
            )
        products = [(), *((p,) for p in parents)]
        products += [pair for pair in itertools.combinations(parents, 2) if rng.random() < 0.2]
        stem = name.lower().replace("_", "")
        terms = [(f"{stem}{k}", product) for k, product in enumerate(products)]
        if case.parameters and rng.random() < 0.15:
            terms[-1] = (case.parameters[0], terms[-1][1])
        case.families[name] = (family, terms)
    if not case.families:
        case.kind = "categorical"


def _query(case, rng):
    variables = rng.sample(case.variables, len(case.variables))
    if case.families:
        simple = [("target",), ("parameters",), ("parameter", rng.choice(case.parameters))]
        if case.kind == "continuous families" or rng.random() < 0.6:
            return rng.choice(simple)
    first, second, *others = variables
    options = [
        *[("target",)] * 3,
        *[("full",)] * 2,
        ("P", [first], []),
        ("P", [first], [second]),
        ("P", [first, second], others[:1]),
        ("P", [first], [second, *others]),
        ("P", [rng.choice(list(case.indicates))], variables[: rng.randint(0, 2)]),
        ("cell", {first: 1}, {second: 0} if rng.random() < 0.5 else {}),
        ("E", first, {second: 1} if rng.random() < 0.5 else {}),
        ("difference", first, second),
        ("OR", first, second),
        ("do", *sorted([first, second], reverse=True)),
        *[(rng.choice(["NIE", "NDE"]), *sorted(variables[:3]))] * bool(others),
    ]
    return rng.choice(options)


def _add_known(case, rng):
    name, indicator = rng.choice(case.variables), rng.choice(list(case.indicates))
    if case.families:
        case.known = ("parameter", rng.choice(case.parameters))
        return
    options = [("P", [name], []), ("cell", {name: 1}, {})]
    if not case.open:
        options.append(("cell", {indicator: case.seen[indicator]}, {name: 0}))
    case.known = rng.choice(options)
    child, parents = name, case.parents[name]
    if case.open or rng.random() < 0.5:
        return
    if case.known[0] == "cell":
        case.equation = "value"
    elif len(parents) == 1 and parents[0] != "U" and case.levels[child] == 2:
        case.known, case.equation = ("difference", child, parents[0]), "tied"


def draw_tied(rng):
    """Draw a model in which a known odds ratio of 1 takes an edge into an indicator away."""
    while True:
        case = draw(rng)
        for indicator in case.indicates if case.kind == "categorical" and not case.monotone else ():
            parents = case.parents[indicator]
            if len(parents) == 1 and parents[0] in case.variables and case.levels[parents[0]] == 2:
                case.known, case.equation = ("OR", indicator, parents[0]), "tied"
                return case
