"""The marks of a template become passages and sentences."""

from fractions import Fraction

from symident.teach.diagrams import Diagram
from symident.teach.phrasing import words
from symident.teach.problems import Inset


def test_labelled_pieces_are_kept_apart_from_the_working():
    terms = {"a": "(1/2)(1/4)", "b": "(1/2)(1/2)"}
    said = words("car", "posterior", "a", terms, Fraction(1, 3), Fraction(1, 2))
    rule, equation, remark = said.passages
    assert said.prompt.endswith("what is the probability of $a$?")
    assert said.wrong == rule
    assert said.slip.startswith("That takes the set at face value")
    assert equation.display == [r"\frac{(1/2)(1/4)}{(1/2)(1/4) + (1/2)(1/2)} = \tfrac{1}{3}."]
    assert remark.endswith("which is wrong: this column breaks weak car.")


def test_a_statement_has_its_picture_and_its_table():
    diagram = Diagram((("Y", 2), ("R_Y", 2)), (("Y", "R_Y"),))
    law = dict.fromkeys(diagram.entries, Fraction(1, 4))
    described, graph, _, legend = words(
        "counterexample", "statement", law, diagram=diagram
    ).passages
    assert described == r"$Y$ is binary. $Y$ can be missing. The only edge is $Y \to R_{Y}$."
    assert graph == Inset(diagram)
    assert legend.heading == 1
    assert legend.table[:2] == [["letter", "entry", "value"], ["$p$", "$P(Y = 1)$", "1/4"]]
