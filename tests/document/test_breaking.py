import pytest

from symident.document import breaking, html, latex
from symident.document.blocks import Display, Math

NAMES = ", ".join(rf"\text{{visit{k}}}" for k in range(14))
PRODUCT = " ".join(rf"P(R_{{{k}}}=1 \mid X_{{{k}}}, R_{{{k - 1}}})" for k in range(1, 9))


@pytest.mark.parametrize("source", [PRODUCT, rf"P(Y \mid {NAMES}) = 1 - {PRODUCT}."])
def test_the_runs_are_short_and_lose_nothing(source):
    runs = breaking.runs(source)
    assert "".join(runs).replace(" ", "") == source.replace(" ", "")
    assert max(map(breaking.width, runs)) < 45
    display = [Display([Math("", source)])]
    assert html.write(display).count("<wbr>") == len(runs) - 1
    assert latex.write(display).count(r"\allowbreak") == len(runs) - 1


def test_a_wide_fraction_keeps_its_meaning_on_a_line():
    def line(source):
        return "".join(breaking.runs(source)).replace(" ", "").replace(r"\,", "")

    fraction, quotient = rf"\frac{{a + b}}{{{PRODUCT}}}", f"[a+b]/[{line(PRODUCT)}]"
    assert line(f"x = {fraction}") == f"x={quotient}"
    assert line(rf"\sum_{{b}} {fraction}") == rf"\sum_{{b}}\{{{quotient}\}}"
    assert line(f"{fraction} c") == rf"\{{{quotient}\}}c"
    assert len(breaking.runs(fraction + "^{2}")) == 1


def test_a_wide_bracket_ends_before_the_brackets_of_its_exponent():
    runs = breaking.runs(rf"\left({PRODUCT}\right)^{{\left(a + b\right)}} c")
    assert runs[0].startswith("(P") and runs[-2].endswith(r"))^{\left(a + b\right)}")
