"""Users' text stays text: a name never becomes a command, a link or a table's border."""

import re
import unicodedata
from functools import lru_cache

from symident.model.names import latex_text

_SYMBOLS = {"≤": "le", "≥": "ge", "≠": "ne", "→": "to", "←": "gets", "∞": "infty", "⊥": "perp"}
_PLAIN_TEX = "ȘșȚțßæÆøØłŁœŒ\u0131\u2013—\u2018\u2019“”…°±\u00d7§£€"
_ACCENTED = re.compile("[A-Za-z][\u0300-\u0304\u0306-\u0308\u030a-\u030c\u0327]")
_GREEK = re.compile(
    "GREEK (?:SMALL LETTER (?!OMICRON|HETA)([A-Z]+)"
    "|CAPITAL LETTER (GAMMA|DELTA|THETA|LAMDA|XI|PI|SIGMA|UPSILON|PHI|PSI|OMEGA))"
)


@lru_cache(maxsize=4_096)
def latex(text: str) -> str:
    r"""Return text for LaTeX's text mode, on one line. It compiles with no package.

    >>> print(latex("50% of a_b <c>"))
    50\% of a\_b \textless{}c\textgreater{}
    """
    line = unicodedata.normalize("NFC", re.sub(r"\s+", " ", text))
    return re.sub(r'["\[\]*`]|-(?=-)|[^ -~]', lambda match: _character(match[0]), latex_text(line))


@lru_cache(maxsize=4_096)
def markdown(text: str) -> str:
    r"""Return text for one line or one table cell of Markdown, in Jupyter too.

    >>> print(markdown("P(Y | R_Y=1) <b>"))
    P(Y \| R\_Y=1) &lt;b&gt;
    """
    line = re.sub(r"[\\`*_\[\]|~$#]", r"\\\g<0>", re.sub(r"\s+", " ", text))
    line = line.replace("&", "&amp;").replace("<", "&lt;").replace(">", "&gt;")
    return re.sub(r"^( ?(?:\d+(?=[.)](?: |$))|(?=[-+=]+(?: |$))))", r"\1\\", line)


def _character(character: str) -> str:
    if character == '"':
        return r"\texttt{\char34}"
    if character.isascii() and character.isprintable():
        return "-{}" if character == "-" else f"{{{character}}}"
    accented = _ACCENTED.fullmatch(unicodedata.normalize("NFD", character))
    if character in _PLAIN_TEX or (accented and character < "\u01f8"):
        return character
    command = _SYMBOLS.get(character)
    greek = _GREEK.fullmatch(unicodedata.name(character, ""))
    if greek and character <= "ω":
        command = (greek[1].lower() if greek[1] else greek[2].title()).replace("amda", "ambda")
    if command:
        return rf"\ensuremath{{\{command}}}"
    # XeLaTeX and LuaLaTeX take any character. pdfLaTeX would stop, so it gets the code point.
    code = f"(U+{ord(character):04X})"
    return (
        rf"\ifdefined\Umathchar {character}\else{code}\fi{{}}" if character.isprintable() else code
    )
