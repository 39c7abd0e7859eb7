"""The audit finds the errata, and computes each agreement."""

import json
from dataclasses import replace

import pytest

from symident.appendix import auditing, printed


def test_the_audit_finds_the_known_errata_and_no_others(audit):
    assert {finding.where for finding in audit.differences} == {
        "Appendix A",
        "B.2.2, with 3 categories and 3 trials",
        "B.2.2, with eta the logarithm of a probability",
        "C.1, item 1",
        "C.3.2",
        "C.6, last display",
        "F.1, Table 1",
        "F.1, Table 2",
        "S3.1 (v)",
        "S5, setting E under Assumption 1",
        "Figure 2",
        "Example 4.12",
    }
    readings = [finding.where for finding in audit if finding.status == "reading"]
    assert readings == [
        *("B.2.2, with 1 trial", "D.2", "E.1", "F.1, Table 1", "F.1, Table 1"),
        *("S3.2 (c)", "Example 3.6"),
    ]
    assert [f.status for f in audit if f.where.startswith("Proposition")] == ["agrees"] * 5
    for claim, finding in zip(printed.claims(printed.PAPERS), audit, strict=True):
        assert bool(claim.why) == (finding.status != "agrees"), finding
        if claim.check == "mean squared error":
            squares = [float(bias) ** 2 for bias in claim.arguments["bias"]]
            assert squares == pytest.approx([*map(float, claim.printed)], abs=1e-4)


def test_agreement_is_computed():
    claims = {(c.where, c.check): c for c in printed.claims(printed.PAPERS)}
    for key, value, status in [
        (("C.1, item 2", "identified"), False, "differs"),
        (("C.6, last display", "coefficient"), "-(a*b + v*lam)/v", "agrees"),
        (("Proposition 1", "conditions"), ["bm"], "differs"),
        (("Theorem 4", "counts"), "M <= Y", "differs"),
        (("S3.1 (i)", "observed"), {"M=1,Y=1": "7/20"}, "differs"),
        (("Example 4.12", "factor"), "0.00013", "agrees"),
        (("Example 4.12", "factor"), "0.00012", "differs"),
    ]:
        assert auditing.examine(replace(claims[key], printed=value)).status == status
    twins = claims["B.2.2, with eta the logarithm of a probability", "identified"]
    first, second = twins.arguments["twins"]
    false = replace(twins, arguments=twins.arguments | {"twins": [first, second | {"a": 1}]})
    assert auditing.examine(false).status == "unsettled"


def test_the_audit_command(run):
    lines = run("audit", "--paper", "coarse", "--differences", "--json").stdout.splitlines()
    assert [json.loads(line)["status"] for line in lines] == ["reading", *["differs"] * 3]
