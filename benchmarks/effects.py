"""Designs with effects for coverage.py. They are fitted with no family declared."""

from functools import cache

import numpy as np
from scipy.special import expit

import symident

ATE = "E[Y | do(A=1)] - E[Y | do(A=0)]"
TRIAL = [
    {"name": "trial", "sees": ["C", "Y"], "given": "S=1", "do": ["A"]},
    {"name": "survey", "sees": ["C"]},
]
MODELS = {
    "effect, missing outcome": {"graph": "C -> {A Y R_Y}; A -> {Y R_Y}"},
    "effect, wrong regression": {"graph": "C -> {A Y R_Y}; A -> {Y R_Y}"},
    "effect, wrong weights": {"graph": "C -> {A Y R_Y}; A -> {Y R_Y}"},
    "effect, missing confounder": {"graph": "C -> {A Y}; A -> {Y R_C}; Y -> R_C"},
    "effect, two treatments": {"graph": "C -> {A M B Y}; A -> {M B Y}; M -> {B Y}; B -> Y"},
    "effect, mediation": {"graph": "C -> {A M Y}; A -> {M Y}; M -> Y"},
    "effect, front door": {"graph": "C -> {A M Y}; A -> M -> Y; A <-> Y"},
    "effect, dose": {"graph": "C -> {D Y}; D -> Y"},
    "effect, transport": {"graph": "C -> {S Y}; A -> Y; A <-> Y", "samples": TRIAL},
    "adjusted dropout": {
        "graph": "C -> {M Y R_M R_Y}; M -> {Y R_Y}; R_M -> R_Y",
        "monotone": ["M", "Y"],
    },
}
BOTH = ("ipw", "aipw")
TRUTHS = {
    "effect, missing outcome": (BOTH, {ATE: 1}),
    "effect, wrong regression": (("aipw",), {ATE: 1}),
    "effect, wrong weights": (("aipw",), {ATE: 1}),
    "effect, missing confounder": (BOTH, {ATE: 1}),
    "effect, two treatments": (BOTH, {"E[Y | do(A=1, B=1)]": 2.5}),
    "effect, mediation": (BOTH, {"NDE(A, M, Y)": 1, "NIE(A, M, Y)": 0.5}),
    "effect, front door": (BOTH, {ATE: 0.5}),
    "effect, dose": (("aipw",), {"E[Y | do(D=1)]": 1}),
    "effect, transport": (BOTH, {ATE: 1}),
    "adjusted dropout": (("aipw",), {"E[Y]": 0}),
}
"""For each design, the methods to run, and the true values."""


def simulate(design, size, rng):
    def coin(log_odds):
        return (rng.random(size) < expit(log_odds)) * 1.0

    def hidden(values, seen):
        return np.where(seen, values, np.nan)

    c, u, noise = rng.normal(size=(3, size))
    a = coin(0.5 * c + 0.5 * (np.abs(c) - 1) * ("wrong weights" in design))
    m = 0.5 * a + 0.5 * c + u
    y = a + c + noise + 0.5 * c**2 * ("wrong regression" in design)
    match design.removeprefix("effect, "):
        case "missing confounder":
            return {"C": hidden(c, coin(1.5 + 0.3 * y - a)), "A": a, "Y": y}
        case "two treatments":
            b = coin(0.4 * m + 0.3 * a)
            return {"C": c, "A": a, "M": m, "B": b, "Y": y + m + b}
        case "mediation" | "front door":  # In the second, Y's term in A stands for the latent.
            return {"C": c, "A": a, "M": m, "Y": y + m}
        case "dose":
            return {"C": c, "D": c + u, "Y": 2 * c + u + noise}
        case "transport":
            trial, a = np.arange(size) < size / 2, coin(0 * c)
            c = c + 0.5 * trial
            origin = np.where(trial, "trial", "survey")
            y = a * (1 + c) + noise
            return {"C": c, "A": hidden(a, trial), "Y": hidden(y, trial), "sample": origin}
        case "adjusted dropout":
            stays = coin(1.5 + 0.5 * c)
            y = hidden(c + u + noise, stays * coin(1.5 + 0.5 * u))
            return {"C": c, "M": hidden(c + u, stays), "Y": y}
    return {"C": c, "A": a, "Y": hidden(y, coin(1.5 + 0.5 * c - 0.5 * a))}


@cache
def model(design):
    names = (name for name in "ABCDMY" if name in symident.Model(**MODELS[design]).spec.variables)
    variables = {name: 2 if name in "AB" else "continuous" for name in names}
    return symident.Model(variables=variables, **MODELS[design])


def estimates(design, method, size, seed):
    data = simulate(design, size, np.random.default_rng(seed))
    return model(design).fit(data, list(TRUTHS[design][1]), method=method).estimates
