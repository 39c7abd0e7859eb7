"""What the benchmark scripts share."""

import time


def timed(function, *args, **keys):
    start = time.perf_counter()
    return function(*args, **keys), time.perf_counter() - start


def table(*rows):
    print(
        "\n".join(
            "| " + " | ".join(map(str, row)) + " |"
            for row in [rows[0], ["---"] * len(rows[0]), *rows[1:]]
        ),
        end="\n\n",
        flush=True,
    )


def share(part, whole):
    return f"{part} of {whole} ({part / whole:.1%})"
