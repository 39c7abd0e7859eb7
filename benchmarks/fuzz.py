"""Fuzz a grammar with atheris: text may raise only symident's own errors, and may not hang.

    pip install atheris
    python benchmarks/fuzz.py graph --seconds 600
    python benchmarks/fuzz.py expression --seconds 600

`graph` is dagitty and DOT text. `expression` is queries, known equations, families and values.
Each kind of fault is printed once, with its input. The exit status is 1 after a fault.
"""

import argparse
import contextlib
import os
import random
import re
import sys
import tempfile
import time
import traceback
from dataclasses import replace
from pathlib import Path

import atheris
from common import table

import symident.model

with atheris.instrument_imports(include=["symident"]):
    from symident.errors import SymidentError
    from symident.model.declarations import read_constant, read_interval
    from symident.model.document import from_document
    from symident.model.levels import with_levels
    from symident.model.query_reader import read_knowledge, read_query

SLOW = 2.0
"""In seconds of processor time."""

GRAPHS = [
    "X -> Y -> R_X -> R_Y; X -> R_Y",
    'dag { bb="0,0,1,1" "body mass" [exposure,pos="-0.5,1"] U [latent] U -> {A B}; A <-> B }',
    "strict digraph G { node [shape=box]; subgraph s { a; b } a:n -> b [dir=both, label=<x>] }",
    "G -> G*; R_G -> G* # proxy\n'self-rated' <- `a\"b` // note\n/* more */ A → B, C -- D",
    "A -> B; B -> RB; {A {B C}} <- U [observed=no]; rankdir = LR; edge [style=invis]",
]
EXPRESSIONS = [
    "P(Y=1, X=0 | M>low) - 2*P(R_Y=1 | Y=0)^2 / 0.5e1",
    "E[X*Y + (M==mid) | do(X=1), M!=`high`]",
    "logOR(X=1, M=high:mid | Y=0) + NIE(X, M, Y) - NDE(X, M, Y)",
    "P(Y, M | X) = expit(log(sqrt(Phi(logit(1/3)))))",
    "target full parameters Exponential sd= Y[1] Y.M:X",
    "(0, inf)",
    "Normal(a + b*X + c*(M == 2) - dnorm(X)**2, var=exp(v))",
    "Bernoulli(~ M*X + I(X^2) + offset(X) - 1 + M:X, link=probit)",
    "Categorical(~ X + M, levels=3)",
    "Categorical([p*X, q*M, 1 - p*X - q*M])",
    "TwoPart(positive=~ X, mean=~ M, shape=k)",
    "Gamma(shape=k + X, rate=r + M)",
    "Binomial(3, expit(X + M))",
    "MultivariateNormal([a*X, b*M], cov=[[v, c], [c, w]])",
    "Poisson(exp(a + b*X) * (M + 1))",
    "P(Y=1 | X=0) = 2*P(Y=1) - 1",
    "(1 + 2)^3 / log(4)",
    "Multinomial(2, [X/3, M/5, 1 - X/3 - M/5])",
]
GRAPH_PIECES = [
    *["A", "B", "R_A", "R_B", "A*", "R_R_A", "{A B}", "{}", "A -> B", "A <-> R_A", "A [latent]"],
    *["dag", "node", "edge", "graph", "strict", "subgraph", "latent", '"a b"', '"\\""', "`'`", "é"],
]
EXPRESSION_PIECES = [
    *["X", "Y", "M", "U", "R_Y", "a", "b", "low", "0", "1", "2", "64", "1e999", "1e-999", "(-1)"],
    *["(X + a)", "(X - X)", "(a/X)", "(X*M)", "X^64", "9^9", "2^a", "(1/2)", "(X > 0)", "(M == 1)"],
    *["exp(X)", "exp(99)", "log(a)", "sqrt(M)", "logit(a)", "expit(X)", "Phi(9)", "[a, b]", "~ X"],
    *["P(Y=1)", "E[Y]", "OR(X, Y)", "do(X=1)", "P", "E", "exp", "log", "Normal", "Poisson", "I"],
]
_GRAPH = "X -> {M Y}; M -> Y -> R_Y; U -> M; U [latent]"
_LEVELS = {"X": 2, "M": ["low", "mid", "high"], "U": 2}
_TOKEN = re.compile(r"[\w.]+|<->|->|<-|--|[=!<>]=|\*\*|\s+|.", re.DOTALL)


def graph_readers():
    def read(text):
        spec = from_document({"graph": text})
        try:
            again = from_document(spec.to_document())
        except SymidentError as error:
            raise AssertionError(f"the saved model cannot be read: {error}") from None
        assert again.nodes == spec.nodes, "the saved model is another"

    return [read]


def expression_readers():
    declarations = [{}, _LEVELS | {"Y": 2}, _LEVELS | {"Y": "Normal(a + b*X + c*M, var=v)"}]
    specs = [from_document({"graph": _GRAPH, "variables": d}) for d in declarations]
    return [
        *(lambda text, spec=spec: read_query(spec, text) for spec in specs),
        *(lambda text, spec=spec: read_knowledge(replace(spec, known=(text,))) for spec in specs),
        *(lambda text, spec=spec: with_levels(spec, {"Y": text}) for spec in specs[:2]),
        lambda text: read_constant("a", text),
        lambda text: read_interval("a", text),
        lambda text: with_levels(specs[0], text),
    ]


def mutator(seeds, pieces):
    """Return a mutator that mostly moves whole tokens, which gets past the parser more often."""
    words = [_TOKEN.findall(text) for text in seeds]

    def mutate(data, limit, seed):
        rng = random.Random(seed)
        if rng.random() < 0.2:
            return atheris.Mutate(data, limit)
        text = rng.choice(seeds) if rng.random() < 0.1 else data.decode(errors="ignore")
        tokens = _TOKEN.findall(text)
        names = [k for k, token in enumerate(tokens) if token.isalnum()]
        if names and rng.random() < 0.5:
            tokens[rng.choice(names)] = rng.choice(pieces)
            return "".join(tokens).encode()[:limit]
        donor = rng.choice([tokens or [""], rng.choice(words)])
        at, start = rng.randint(0, len(tokens)), rng.randrange(len(donor))
        piece = donor[start : start + rng.choice([0, 1, 1, 1, 2, 2, 4, 8])]
        tokens[at : at + rng.choice([0, 1, 1, 2, 4])] = piece * rng.choice([1] * 12 + [2, 9, 40])
        return "".join(tokens).encode()[:limit]

    return mutate


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("grammar", choices=["graph", "expression"])
    parser.add_argument("--seconds", type=float, default=600, help="of processor time")
    options = parser.parse_args()
    readers = graph_readers() if options.grammar == "graph" else expression_readers()
    seeds = GRAPHS if options.grammar == "graph" else EXPRESSIONS
    mutate = mutator(seeds, GRAPH_PIECES if options.grammar == "graph" else EXPRESSION_PIECES)
    faults, counts, end = set(), [0, 0], time.process_time() + options.seconds
    folder = tempfile.TemporaryDirectory()

    def report(kind, text):
        if kind not in faults:
            faults.add(kind)
            print(f"{kind}\n  {text!r}", flush=True)

    def attempt(data):
        text, accepted = data.decode(errors="ignore"), False
        for k, read in enumerate(readers):
            start = time.process_time()
            try:
                with contextlib.suppress(SymidentError):
                    read(text)
                    accepted = True
            except Exception as error:
                frames = traceback.extract_tb(error.__traceback__)
                own = [f for f in frames if Path(f.filename).parent == _MODEL] or frames
                report(f"{type(error).__name__} in {own[-1].name}, line {own[-1].lineno}", text)
            if time.process_time() - start > SLOW:
                report(f"Reader {k} was slow on {len(text) // 200 * 200} characters or more", text)
        counts[:] = counts[0] + 1, counts[1] + accepted
        if time.process_time() > end:
            table(
                ["Grammar", "Seconds", "Inputs", "Accepted", "Kinds of fault"],
                [options.grammar, f"{options.seconds:g}", *map("{:,}".format, counts), len(faults)],
            )
            folder.cleanup()
            os._exit(bool(faults))  # libFuzzer's loop does not return.

    for k, text in enumerate(seeds):
        Path(folder.name, str(k)).write_bytes(text.encode())
    flags = ["-seed=1", "-max_len=2000", "-timeout=120", "-rss_limit_mb=2048", "-verbosity=0"]
    flags += ["-mutate_depth=2", f"-artifact_prefix={folder.name}{os.sep}"]
    atheris.Setup([sys.argv[0], *flags, folder.name], attempt, custom_mutator=mutate)
    atheris.Fuzz()


_MODEL = Path(symident.model.__file__).parent

if __name__ == "__main__":
    main()
