"""Read an answer that is given in words: one of some options, or a list of names.

Only set phrases are understood. Anything else, and any hedge, is left for the teacher to read.
"""

import re

from symident.errors import InputError
from symident.model.names import listing
from symident.teach import notation
from symident.teach.problems import Form

_IDENTIFIED = "identifi(?:ed|able)"
_ALMOST = "(?:generically|at almost (?:every law|all laws)|almost everywhere)"
_PHRASES = {
    "yes": "y|yes|true",
    "no": "n|no|false",
    "MCAR": "mcar|(?:missing )?completely at random",
    "MAR": "mar|missing at random",
    "MNAR": "mnar|nmar|(?:missing )?not at random|not missing at random",
    "identified": f"(?:globally )?{_IDENTIFIED}(?: everywhere| at every law)?",
    "generic": rf"generic|(?:{_IDENTIFIED}\W+(?:but )?(?:only )?)?{_ALMOST}(?: {_IDENTIFIED})?",
    "not identified": f"(?:not|non|un)[ -]?{_IDENTIFIED}",
    "strong": r"both|s-?car|strong(?: car)?(?:\W+and weak)?|weak(?: car)?\W+and strong",
    "weak only": "w-?car|weak",
    "neither": "none|not (?:weak|car)|neither(?: (?:weak|strong)(?: car)? nor (?:weak|strong))?",
}
"""How each option may be said. The words "car" and "only" may follow any of them."""

_LEAD = r"\W*(?:(?:its|it is|this is|(?:the )?(?:answer|mechanism|table) is|only) )*"
_BREAK = r"[,:;.!(]| - |\b(?:and|but|or|maybe|it|its|they)\b| (?=\d)"
_CONSEQUENCE = r"\b(?:because|since|as|so|hence|thus|therefore)\b"
_NOTHING = r"(?i)-|\{ ?\}|\[ ?\]|\W*(?:none(?: needed)?|nothing|empty ?(?:set)?|no edges?)\W*"
_FILLERS = r"(?i)\b(?:and|only|just|alone|delete|remove|the|from|edges?|columns?|e\.g)\b\.?|^[-*] "


def choice(text: str, form: Form) -> str:
    """Return the option that the text begins with, unless it goes on to name another."""
    meanings = {option: option for option in form["options"]} | form.get("aliases", {})

    def begun(piece: str) -> str | None:
        ending = rf"(?: car| only)*[^\w/]*?(?=$|{_BREAK})"
        matches = [
            (match.end(), option)
            for phrase, option in meanings.items()
            if (match := re.match(f"{_LEAD}(?:{_PHRASES[phrase]}){ending}", piece))
        ]
        if not matches:
            return None
        end, option = max(matches)
        # One letter after the answer is more likely a variable than "y" or "n".
        rest = (part.strip() for part in re.split(_BREAK, piece[end:]))
        others = {begun(part.removeprefix("is ")) for part in rest if part[1:]}
        return option if others <= {option, None} else None

    answer = " ".join(notation.first_line(text)[0].casefold().split())
    option = begun(re.split(_CONSEQUENCE, answer)[0].strip())
    if option is None:
        raise InputError(f"Write one of: {', '.join(form['options'])}.")
    return option


def names(text: str, form: Form) -> list[str]:
    """Read a list, which goes on for as many lines as hold only names."""
    first, *rest = notation.lines(text)
    listed = _listed(first, form)
    for line in rest:
        try:
            listed += _listed(line, form)
        except InputError:
            if re.match(r"(?i)or\b", line):
                raise
            break
    return list(dict.fromkeys(listed))


def lists_edges(form: Form) -> bool:
    """Say whether the names are edges. A stored key has no other mark of that than their arrow."""
    return "->" in form["names"][0]


def squeezed(text: str) -> str:
    return re.sub(r"[\s_]", "", text).casefold()


def unordered(name: str) -> object:
    """Return what is the same in all spellings of a letter, a probability or a set."""
    inside = re.sub(r"^(?:pr?\(|\{)|[)}]$", "", squeezed(name))
    return tuple(frozenset(side.split(",")) for side in inside.split("|"))


def _listed(line: str, form: Form) -> list[str]:
    known = {squeezed(name): name for name in form["names"]}
    aliases = {unordered(alias): name for alias, name in form.get("aliases", {}).items()}
    text = notation.without_reason(line)
    if re.fullmatch(_NOTHING, text):
        return []
    for named in (r"(?i)\bpr?\([^()]*\)", r"\{[^{}]*\}"):
        text = re.sub(named, lambda m: f" {aliases.get(unordered(m[0]), m[0])} ", text)
    text = re.sub(r"[{}()\[\]]", " ", re.sub(_FILLERS, " ", text.replace(" to ", "->")))
    words = re.findall(r"[^\s,;&=]+", re.sub(r"\s*(->|<-)\s*", r"\1", text))
    listed = []
    for word in words or [line]:
        name = "->".join(reversed(squeezed(word).split("<-")))
        if name not in known:
            some = f"some of {listing(form['names'], 12)}"
            choices = "edges such as X -> R_Y" if lists_edges(form) else some
            raise InputError(f"{word[:40]!r} cannot be listed here. List {choices}, or write none.")
        listed.append(known[name])
    return listed
