"""Parse dagitty or DOT text into one kind of tree, and refuse what could be misread.

Text with no `digraph` around it is dagitty's, in which commas and semicolons are like spaces. In a
`digraph`, a comma lists nodes. dagitty's arrows, quotes, flags and other commas, at which Graphviz
would stop, are allowed there too.
"""

import re
from functools import cache
from itertools import pairwise

from lark import Lark, Token, UnexpectedCharacters, UnexpectedToken

from symident.errors import InputError, LimitError, did_you_mean
from symident.model.query_text import ParseTree

MAX_DEPTH = 50

_COMMON = r"""
chain: _end (ARROW _end)* attributes*
_end: nodes | subgraph
_id: WORD | STRING
_value: _id | NEGATIVE | MARKUP
node: _id (":" _id)*
attribute: _id ("=" _value)?
option: _id "=" _value

WORD: /[\w.]+\*?/
NEGATIVE: /-[\d.]+/
MARKUP: /<(?!-)(?:[^<>]|<[^<>]*>)*>/
ARROW: /<->|->|<-|--|→|←|↔/
%ignore /(#|\/\/)[^\n]*/
%ignore /\/\*.*?\*\//s
"""
_DAGITTY = r"""
start: body
body: (chain | option)*
nodes: node
subgraph: "{" body "}"
attributes: "[" attribute* "]"

STRING: /"(?:[\\]"|[^"])*+"/ | /'[^'\n]*'/ | /`[^`\n]*`/
%ignore /[\s;,]+/
"""
_KINDS = {"dag", "digraph", "graph", "pdag", "mag", "pag"}
_OF_DAGITTY = {"pos", "latent", "exposure", "outcome", "adjusted"}
_OLD_STATUS = re.compile(r"[ \t]*\S+ +([1EOAU]+|([1EOAU]+ +)?@\S+)\s*")
_DOT = r"""
start: STRICT? "digraph"i _id? "{" body "}" ";"?
body: (chain | option | defaults | ";" | ",")*
defaults: (NODE | EDGE | GRAPH) attributes+
nodes: node ("," node)*
subgraph: ("subgraph"i _id?)? "{" body "}"
attributes: "[" (attribute | "," | ";")* "]"

STRICT: "strict"i
NODE: "node"i
EDGE: "edge"i
GRAPH: "graph"i
STRING: /"(?:[\\]"|[^"])*+"(?:\s*\+\s*"(?:[\\]"|[^"])*+")*/ | /'[^'\n]*'/ | /`[^`\n]*`/
%ignore /\s+|,(?=\s*[;}])/
"""
_GAP = r"(?:\s|(?:#|//)[^\n]*|/\*.*?\*/)*+"
_DOT_START = re.compile(
    rf"""{_GAP}(?:strict\b{_GAP})?digraph\b{_GAP}(?:[\w.]+|"(?:\\"|[^"])*+"|'[^']*'|`[^`]*`)?{_GAP}\{{""",
    re.IGNORECASE | re.DOTALL,
)
_ARROWS = {"→": "->", "←": "<-", "↔": "<->"}
_MODEL_KEYS = {
    "latent",
    "monotone",
    "query",
    "known",
    "variables",
    "indicators",
    "mechanism",
    "samples",
}
_FLAGS = (
    *("latent", "unobserved", "exposure", "source", "outcome", "target", "adjusted", "selected"),
    *"lueoas",
)


def is_dot(text: str) -> bool:
    return bool(_DOT_START.match(text))


def dot_statements(text: str) -> tuple[list[ParseTree], bool]:
    """Return the statements of a `digraph`, and whether it is strict."""
    parts = _parse(_DOT, text).children
    return parts[-1].children, isinstance(parts[0], Token) and parts[0].type == "STRICT"


def dagitty_statements(text: str) -> list[ParseTree]:
    """Return the statements of dagitty text, with or without its `dag { }` wrapper."""
    if _is_old_dagitty(text):
        raise InputError(
            "This looks like dagitty's old format, a list of nodes and then of their children. "
            "Load it in dagitty and copy the model code again, or write the edges as A -> B."
        )
    return _unwrapped(_parse(_DAGITTY, text).children[0].children, text)


def dagitty_chains(statements: list[ParseTree], text: str) -> list[ParseTree]:
    """Return the statements that draw something, having refused a comma with two readings."""
    chains = [statement for statement in statements if statement.data == "chain"]
    for left, right in pairwise(chains):
        gap = text[left.meta.end_pos : right.meta.start_pos]
        if gap.strip() == "," and bool(arrows_in(left)) != bool(arrows_in(right)):
            raise InputError(
                "This comma is ambiguous. Write {A B} -> C for several edges, or ; before a "
                "node alone.",
                text,
                left.meta.end_pos + gap.index(","),
            )
    return [chain for chain in chains if not _sets_layout(chain, text)]


def write_name(name: str) -> str:
    """Write a node's name so that `read_text` reads it back."""
    if re.fullmatch(r"[\w.]+\*?", name) and name.lower() not in _KINDS:
        return name
    return f"`{name}`" if re.search(r'["\\]', name) else f'"{name}"'


def _parse(grammar: str, text: str) -> ParseTree:
    """Return the tree of a text, in a grammar that builds on the common rules."""
    parser, depth, token = _parser(grammar).parse_interactive(text), 0, None
    try:
        for token in parser.iter_parse():
            depth += (token.type == "LBRACE") - (token.type == "RBRACE")
            if depth > MAX_DEPTH:
                message = f"Braces are nested more than {MAX_DEPTH} deep, which is the limit."
                raise LimitError(message)
        tree: ParseTree = parser.feed_eof(token)
    except (UnexpectedCharacters, UnexpectedToken) as error:
        raise _syntax_error(text, error) from None
    for option in tree.find_data("option"):
        key = unquote(option.children[0]).lower()
        if key in _MODEL_KEYS:
            message = (
                f'`{key}` is a key of a TOML model, beside graph = "...". In a graph it would be '
                "ignored."
            )
            raise InputError(message, text, option.meta.start_pos, len(key))
    return tree


def arrows_in(statement: ParseTree) -> list[Token]:
    return [c for c in statement.children if isinstance(c, Token) and c.type == "ARROW"]


def oriented(left: str, token: Token, right: str) -> tuple[str, str, str]:
    """Return an edge's tail, its arrow in plain characters, and its head."""
    arrow = _ARROWS.get(token, str(token))
    return (right, "->", left) if arrow == "<-" else (left, arrow, right)


def read_attributes(statement: ParseTree, text: str) -> dict[str, str]:
    """Return the attributes in a statement's square brackets. A bare flag has the value yes."""
    on_edge = bool(arrows_in(statement))
    trees = (child for child in statement.children if not isinstance(child, Token))
    brackets = (tree for tree in trees if tree.data == "attributes")
    pairs = [[*map(unquote, pair.children)] for each in brackets for pair in each.children]
    for written, *value in pairs:
        key = written.lower()
        if (key not in _FLAGS and not value) or (
            on_edge and key in ("latent", "unobserved", "observed")
        ):
            hint = "" if on_edge else did_you_mean(key, (flag for flag in _FLAGS if flag[1:]))
            place = "on an edge" if on_edge else "here"
            message = f"[{key}] means nothing {place}.{hint} A latent is marked as U [latent]."
            raise InputError(message, text, statement.meta.end_pos - 1)
    return {pair[0]: pair[-1] if len(pair) > 1 else "yes" for pair in pairs}


def unquote(token: Token) -> str:
    """Return a name or value without its quotes. DOT may join several strings with +."""
    if token.type != "STRING":
        return str(token)
    if token[0] != '"':
        return str(token[1:-1])
    pieces = re.findall(r'"((?:\\"|[^"])*+)"', token)
    return re.sub(r"\\\r?\n", "", "".join(pieces)).replace('\\"', '"')


def _is_old_dagitty(text: str) -> bool:
    """Recognise lines of nodes, each with any status, and then lines of a node and its children."""
    bare = re.sub(r"(#|//).*", "", text)
    if re.search("[<>{→←↔\"'`]|--", bare):
        return False
    lines = [line for line in bare.splitlines() if line.strip()]
    first_words = [line.split()[0] for line in lines if "[" not in line]
    has_status = len(lines) > 1 and any(map(_OLD_STATUS.fullmatch, lines))
    has_children = any(len(line.split()) > 1 for line in lines)
    return has_status or (has_children and len(set(first_words)) < len(first_words))


def _lone(statement: ParseTree) -> str:
    """Return "nodes" or "subgraph" for a statement that is only a node, or only braces."""
    return (
        statement.children[0].data if statement.data == "chain" and not arrows_in(statement) else ""
    )


def _keyword(statement: ParseTree) -> str:
    """Return the word that a statement consists of, if it is one without quotes."""
    token = statement.children[0].children[0].children[0] if _lone(statement) == "nodes" else None
    return token.lower() if token and token.type == "WORD" else ""


def _unwrapped(statements: list[ParseTree], text: str) -> list[ParseTree]:
    """Strip `[strict] KIND [NAME] { ... }` from around the statements."""
    rest = statements[1:] if statements and _keyword(statements[0]) == "strict" else statements
    kind = _keyword(rest[0]) if rest else ""
    braces = next((i for i, s in enumerate(rest[:3]) if _lone(s) == "subgraph"), None)
    if kind not in _KINDS - {"digraph"} or braces is None:
        for word, group in pairwise(statements):
            if _keyword(word) in ("dag", "digraph") and _lone(group) == "subgraph":
                message = "Something comes before the graph. Move it inside; a remark needs #."
                raise InputError(message, text, statements[0].meta.start_pos)
        return statements
    if kind != "dag":
        message = (
            f"A {kind} is not a directed acyclic graph, and its edges mean something else. "
            "Check each dag that it stands for."
        )
    elif braces + 1 < len(rest):
        message = "Something follows the closing brace of this dag. Move it inside."
    else:
        return list(rest[braces].children[0].children[0].children)
    raise InputError(message, text, rest[0].meta.start_pos, len(kind))


def _sets_layout(chain: ParseTree, text: str) -> bool:
    """Recognise dagitty's `graph [...]`, and refuse the defaults of DOT that look like it."""
    word = _keyword(chain)
    if word in ("node", "edge") and not read_attributes(chain, text).keys() <= _OF_DAGITTY:
        message = f"{word} [...] sets defaults only in DOT. Put digraph {{ }} around the text."
        raise InputError(message, text, chain.meta.start_pos, len(word))
    return word == "graph" and bool(read_attributes(chain, text))


@cache
def _parser(grammar: str) -> Lark:
    return Lark(grammar + _COMMON, parser="lalr", propagate_positions=True)


def _syntax_error(text: str, error: UnexpectedCharacters | UnexpectedToken) -> InputError:
    if isinstance(error, UnexpectedToken) and error.token.type == "$END":
        message = "The graph ends too soon. Finish the last edge, and close every { and [."
        return InputError(message, text, len(text))
    start = error.pos_in_stream or 0
    if text[start] in "\"'`":
        return InputError("This quotation mark is never closed.", text, start)
    if text[start] in "“”":
        return InputError('Use straight quotation marks (") around a name.', text, start)
    before = re.split(r"[\s;,{}>]", text[max(0, start - 80) : start])[-1]
    after = re.split(r"->|<-|[\s;,{}\[]", text[start : start + 80])[0]
    if before and re.search(r"\w", after) and text[start] not in "<>=":
        message = f'A name that holds "{text[start]}" needs quotes. Write "{before}{after}".'
        return InputError(message, text, start - len(before), len(before + after))
    message = "The graph cannot be read from here. Write edges as A -> B, A <- B or A <-> B."
    return InputError(message, text, start)
