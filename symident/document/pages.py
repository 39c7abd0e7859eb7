"""Whole pages, from the jinja2 templates in templates/."""

from functools import cache

from jinja2 import Environment, PackageLoader, StrictUndefined, select_autoescape
from markupsafe import Markup

from symident.document import escaping


def render(template: str, **values: object) -> str:
    r"""Fill in a template. Each value is escaped for its format, unless it is marked `safe`.

    A .tex file has \VAR{value} and \BLOCK{statement} in place of jinja2's braces.
    """
    environment = _latex() if template.endswith(".tex") else _html()
    return environment.get_template(template).render(values)


@cache
def _html() -> Environment:
    return Environment(
        loader=PackageLoader("symident.document"),
        autoescape=select_autoescape(disabled_extensions=["txt"], default=True),
        undefined=StrictUndefined,
        keep_trailing_newline=True,
        trim_blocks=True,
    )


@cache
def _latex() -> Environment:
    return _html().overlay(
        block_start_string=r"\BLOCK{",
        block_end_string="}",
        variable_start_string=r"\VAR{",
        variable_end_string="}",
        comment_start_string=r"\#{",
        comment_end_string="}",
        finalize=_for_latex,
    )


def _for_latex(value: object) -> Markup:
    return value if isinstance(value, Markup) else Markup(escaping.latex(str(value)))
