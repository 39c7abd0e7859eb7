"""Groebner bases modulo a prime, by Singular when it is on PATH.

Only integers and generated variable names are written into the script.
"""

import shutil
from collections.abc import Sequence
from typing import Any

from symident.algebra import isolation
from symident.errors import UnsettledError

_WORD_PRIME = 2**31


def available() -> bool:
    return shutil.which("Singular") is not None


def all_in_ideal(candidates: Sequence[Any], generators: Sequence[Any], prime: int) -> bool:
    """Say whether the generators' ideal, which has a zero, holds every candidate polynomial."""
    field = str(prime) if prime < _WORD_PRIME else f"(integer,{prime})"
    script = (
        f"ring r={field},({','.join(generators[0].context().names())}),dp;\n"
        f"ideal basis=std(ideal({_ideal(generators)}));\n"
        f"ideal rest=reduce(ideal({_ideal(candidates)}),basis);\n"
        'string("proper ",reduce(1,basis)!=0," outside ",size(rest));\nquit;\n'
    )
    command = [shutil.which("Singular") or "Singular", "-q", "-t", "--no-rc", "--no-shell"]
    output = isolation.run_program(command, script.encode()).decode(errors="replace").split()
    if len(output) != 4 or output[:3] != ["proper", "1", "outside"]:
        raise UnsettledError(f"Singular gave no usable answer: {' '.join(output):.200}")
    return output[3] == "0"


def _ideal(polynomials: Sequence[Any]) -> str:
    return ",\n".join(map(str, polynomials)) or "0"
