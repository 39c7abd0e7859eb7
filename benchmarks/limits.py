"""Give the command oversized input under a cap of 2 GB. Each must be refused or answered in 2 s."""

import itertools
import json
import os
import resource
import subprocess
import sys

from common import table, timed

CAP = 2 * 2**30
SECONDS = 2


def dense(count, *kinds):
    """Return a complete DAG on the variables, with each kind of edge from each to later ones."""
    pairs = list(itertools.combinations(range(count), 2))
    edges = [kind.format(i, j) for kind in ("X{} -> X{}", *kinds) for i, j in pairs]
    return "; ".join([*(f"R_X{k}" for k in range(count)), *edges])


def model(graph="X -> Y -> R_Y", query="target", known=(), **variables):
    lines = [f"{key} = {json.dumps(value)}" for key, value in variables.items()]
    keys = [f"graph = {json.dumps(graph)}", f"query = {json.dumps(query)}"]
    return "\n".join([*keys, f"known = {json.dumps(known)}", "[variables]", *lines])


def nested(function, inner, depth):
    return function * depth + inner + ")" * depth


BINARY = {f"X{k}": 2 for k in range(40)}
COMPLETE = dense(40, "X{} -> R_X{}", "X{1} -> R_X{0}", "R_X{} -> R_X{}")
CASES = {
    "a million levels": model(X=2, Y=10**6),
    "a million labels": model(X=2, Y=list(map(str, range(10**6)))),
    "a million levels in a family": model(X=2, Y="Categorical(~ X, levels=1000000)"),
    "a million trials": model(X=2, Y="Binomial(1000000, expit(a + b*X))"),
    "200 levels twice": model(X=200, Y=200),
    "40 dense variables, MCAR": model(dense(40)),
    "40 dense variables, MCAR, binary": model(dense(40), **BINARY),
    "40 dense variables, sequential": model(dense(40, "X{} -> R_X{}")),
    "40 dense variables, no self-censoring": model(dense(40, "X{} -> R_X{}", "X{1} -> R_X{0}")),
    "40 dense variables, colluders": model(dense(40, "X{1} -> R_X{0}", "R_X{1} -> R_X{0}")),
    "40 dense variables, permutation": model(dense(40, "X{1} -> R_X{0}", "R_X{0} -> R_X{1}")),
    "40 dense variables, colluders, one mean": model(
        dense(40, "X{1} -> R_X{0}", "R_X{1} -> R_X{0}"), "E[X20]"
    ),
    "40 dense variables, every edge": model(COMPLETE),
    "40 dense variables, every edge, binary": model(COMPLETE, **BINARY),
    "40 dense variables, self-censoring": model(dense(40, "X{0} -> R_X{0}", "X{1} -> R_X{1}")),
    "40 dense variables, all confounded": model(dense(40, "X{} <-> R_X{}"), "P(X39 | do(X0))"),
    "`9^9^9` in a query": model(query="9^9^9 * P(Y=1)", X=2, Y=2),
    "`9^9^9` in a known value": model(known=["P(Y=1) = 1/9^9^9"], X=2, Y=2),
    "`9^9^9` in a family": model(X=2, Y="Normal(9^9^9 * X, var=v)"),
    "`exp(exp(exp(99)))` in a family": model(X=2, Y="Normal(exp(exp(exp(99))) * X + a, var=v)"),
    "`exp(9^60 * log(9))` in a family": model(X=2, Y="Normal(exp(9^60*log(9)) * X + a, var=v)"),
    "`9^(9^60 * X)` in a family": model(X=2, Y="Normal(9^(9^60 * X) + a, var=v)"),
    "`exp(exp(exp(99)))` in a query": model(query="exp(exp(exp(99))) * P(Y=1)", X=2, Y=2),
    "`1e-999` in a covariance": model(
        "Y -> R_Y", Y="MultivariateNormal([a, b], cov=[[v, c], [c, 1e-999]])"
    ),
    "9,000 brackets": model(query=nested("(", "P(Y=1)", 9_000), X=2, Y=2),
    "3,000 nested functions": model(query=nested("exp(", "P(Y=1)", 3_000), X=2, Y=2),
    "20 nested logits in a query": model(query=nested("logit(", "P(Y=1)", 20), X=2, Y=2),
    "20 nested logits in a family": model(X=2, Y=f"Normal({nested('logit(', 'a*X', 20)}, var=v)"),
    "20 nested expits in a family": model(X=2, Y=f"Bernoulli({nested('expit(a+', 'X', 14)})"),
    "100,000 nested braces": model("{" * 100_000 + "X" + "}" * 100_000),
    "100,000 nested lists": "graph = " + "[" * 100_000 + "]" * 100_000,
}


def attempt(text):
    def cap():
        resource.setrlimit(resource.RLIMIT_AS, (CAP, CAP))
        resource.setrlimit(resource.RLIMIT_CPU, (4 * SECONDS, 4 * SECONDS))

    command = [sys.executable, "-m", "symident", "check", "-", "--json"]
    done = subprocess.run(command, input=text, capture_output=True, text=True, preexec_fn=cap)
    if done.returncode == 0:
        return json.loads(done.stdout)["verdict"]
    return "refused" if done.returncode == 2 else f"FAILED ({done.returncode})"


def main():
    rows = []
    for name in (name for name in CASES if all(word in name for word in sys.argv[1:])):
        before = sum(os.times()[2:4])
        outcome, seconds = timed(attempt, CASES[name])
        rows.append([name, outcome, f"{seconds:.2f} s", f"{sum(os.times()[2:4]) - before:.2f} s"])
    table(["Input", "Outcome", "Time", "Processor time"], *rows)


if __name__ == "__main__":
    main()
