"""A Lua file as a tree. What can be read around a syntax error is kept."""

import re
from bisect import bisect
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import TYPE_CHECKING

from slurmbed.base.text import decode
from slurmbed_runtime.lua import host

if TYPE_CHECKING:
    import tree_sitter

FUNCTIONS = ("function_declaration", "function_definition")

# The grammar is Lua 5.5's. It refuses some bytes, and escapes and names that Lua 5.1 takes, so it
# sees a letter in place of their first byte. The group is the escapes that it must see.
_REFUSED = re.compile(rb"""(\\[\\"'z\n])|[^\t-\r -\[\]-~]|\bg(?=lobal\b|oto\b(?!\s+\w))""")
_ESCAPE = re.compile(rb"\\(?:(\d{1,3})|x([\da-fA-F]{2})|u\{([\da-fA-F]+)\}|z\s*|(.))", re.DOTALL)
_CONTROLS = bytes.maketrans(b"abfnrtv", b"\a\b\f\n\r\t\v")
_BLOCK, _MOST_READINGS = 256, 20


@dataclass(eq=False, repr=False, slots=True)
class Node:
    """A node of tree-sitter-lua's grammar, less comments, punctuation and parentheses.

    `role` is its field in the parent, such as `left`. `text` is a name, a numeral, an operator or
    a string's value. The root is its own parent.
    """

    kind: str
    role: str | None
    line: int
    last_line: int
    text: str = ""
    parent: "Node" = field(init=False)
    children: list["Node"] = field(default_factory=list)

    def child(self, role: str) -> "Node | None":
        return next((child for child in self.children if child.role == role), None)


class Chunk:
    """A file's `nodes` in the order of the text, and its `tokens` by line, as Lua counts lines."""

    def __init__(self, raw: bytes) -> None:
        self.raw = raw
        # Lua takes any of these for one line break.
        self.code = code = re.sub(rb"\r\n|\n\r|\r", b"\n", host.chunk(raw, skips_bom=True))
        self.nodes: list[Node] = []
        self.tokens: dict[int, list[str]] = {}
        starts = [0, *(match.end() for match in re.finditer(b"\n", code))]
        root = Node("", None, 1, len(starts))
        root.parent = root
        # Lua does not limit the length of `a or b or ...`, so no walk of the tree may recurse.
        waiting: list[tuple[tree_sitter.Node, str | None, Node]] = [(_parse(code), None, root)]
        while waiting:
            parsed, role, parent = waiting.pop()
            kind, (start, end) = parsed.type, parsed.byte_range
            if kind == "comment" or start == end:
                continue
            node = Node(kind, role, bisect(starts, start), bisect(starts, end - 1))
            if kind == "string" or not parsed.child_count:
                token = code[start:end]
                self.tokens.setdefault(node.line, []).append(token.decode(errors="replace"))
                node.text = decode(_unquote(token) if kind == "string" else token)
            if role == "operator":
                parent.text = node.text
            elif parsed.is_named and kind != "parenthesized_expression":
                node.parent = parent
                parent.children.append(node)
                self.nodes.append(node)
            if kind == "parenthesized_expression":
                waiting += [(child, role, parent) for child in reversed(parsed.children)]
            elif kind != "string":
                waiting += reversed([(*pair, node) for pair in _children(parsed)])


def strings(source: bytes) -> list[str]:
    """Return the value of each string literal, in the order of the text."""
    return [node.text for node in Chunk(source).nodes if node.kind == "string"]


def _parse(code: bytes) -> "tree_sitter.Node":
    # Imported here, as the checker's worker parses nothing.
    import tree_sitter
    import tree_sitter_lua

    masked = _REFUSED.sub(lambda match: match[1] or b"X", code)
    # Recovery from a long run of errors reads the file over and over. Cut the file short then.
    allowance = iter(range(_MOST_READINGS * (len(code) // _BLOCK + 1000), 0, -1))

    def read(offset: int, _: object) -> bytes:
        return masked[offset : offset + _BLOCK] if next(allowance, 0) else b""

    return (
        tree_sitter.Parser(tree_sitter.Language(tree_sitter_lua.language())).parse(read).root_node
    )


def _children(parsed: "tree_sitter.Node") -> Iterator[tuple["tree_sitter.Node", str | None]]:
    cursor = parsed.walk()
    found = cursor.goto_first_child()
    while found and cursor.node:
        yield cursor.node, cursor.field_name
        found = cursor.goto_next_sibling()


def _unquote(literal: bytes) -> bytes:
    if bracket := re.match(rb"\[=*\[", literal):
        return literal[bracket.end() : -bracket.end()].removeprefix(b"\n")
    return _ESCAPE.sub(_unescape, literal[1:].removesuffix(literal[:1]))


def _unescape(escape: re.Match[bytes]) -> bytes:
    decimal, hexadecimal, code_point, other = escape.groups(b"")
    if code_point:
        return chr(min(int(code_point, 16), 0x10FFFF)).encode(errors="surrogatepass")
    if decimal or hexadecimal:
        return bytes([int(decimal) % 256 if decimal else int(hexadecimal, 16)])
    return other.translate(_CONTROLS)
