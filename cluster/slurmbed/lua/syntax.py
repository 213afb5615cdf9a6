"""A Lua file as a tree. What can be read around a syntax error is kept."""

import re
from bisect import bisect
from collections import Counter, defaultdict
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from slurmbed.base.text import decode
from slurmbed_runtime.lua import host

# The grammar is Lua 5.5's. It refuses some bytes, and escapes and names that Lua 5.1 takes, so it
# sees a letter in place of their first byte. The group is the escapes that it must see.
_REFUSED = re.compile(rb"""(\\[\\"'z\n])|[^\t-\r -\[\]-~]|\bg(?=lobal\b|oto\b(?!\s+\w))""")
_ESCAPE = re.compile(rb"\\(?:(\d{1,3})|x([\da-fA-F]{2})|u\{([\da-fA-F]+)\}|z\s*|(.))", re.DOTALL)
_CONTROLS = bytes.maketrans(b"abfnrtv", b"\a\b\f\n\r\t\v")
_BLOCK, _MOST_READINGS = 256, 20


@dataclass(eq=False, repr=False, slots=True)
class AstNode:
    """A node of tree-sitter-lua's grammar, less comments, punctuation and parentheses.

    `role` is its field in the parent, such as `left`. `text` is a name, a numeral, a string's
    value or a function's name. A name that is no variable, as in `a.key` or `{key = 1}`, is of the
    kind `key`. `in_condition` marks a condition, and the operands of its `and` and `or`.
    """

    kind: str
    role: str | None
    span: range
    lines: range
    text: str = ""
    operator: str = ""
    in_condition: bool = False
    parent: "AstNode" = field(init=False)
    children: list["AstNode"] = field(default_factory=list)

    @property
    def is_target(self) -> bool:
        """Whether a declaration, an assignment or a loop gives it a value."""
        return self.parent.kind in ("variable_list", "for_numeric_clause") and self.role == "name"

    def child(self, role: str) -> "AstNode | None":
        return next((child for child in self.children if child.role == role), None)

    def items(self, role: str) -> list["AstNode"]:
        """Return the items of a list, such as `parameters` or `arguments`."""
        return holder.children if (holder := self.child(role)) else []


class Mention(NamedTuple):
    """A variable with its fields, such as `slurm.log_info`. `node` is all of that."""

    name: str
    line: int
    variable: AstNode
    node: AstNode

    @property
    def root(self) -> str:
        return self.name.partition(".")[0]

    @property
    def assigned(self) -> bool:
        return self.node.is_target or self.node.parent.kind == "function_declaration"

    @property
    def local(self) -> bool:
        owner = self.node.parent
        while owner.kind in ("variable_list", "assignment_statement"):
            owner = owner.parent
        return owner.role == "local_declaration"

    @property
    def called(self) -> bool:
        return self.node.role == "name" and self.node.parent.kind == "function_call"

    @property
    def arguments(self) -> list[AstNode]:
        return self.node.parent.items("arguments") if self.called else []

    @property
    def tested(self) -> bool:
        """Whether the code only asks if it exists, as in `unpack or table.unpack`."""
        node, parent = self.node, self.node.parent
        if parent.operator in ("==", "~="):
            return any(operand.kind == "nil" for operand in parent.children)
        if parent.operator in ("and", "or") and not node.in_condition:
            more_follow = parent.role == "left" and parent.parent.operator == parent.operator
            return node.role == "left" or more_follow
        if parent.kind == "arguments" and node is parent.children[0]:
            return parent.parent.children[0].text in ("type", "pcall")
        return node.in_condition


class Chunk:
    """A file's `nodes` in the order of the text, and its `tokens` by line, as Lua counts lines."""

    def __init__(self, raw: bytes) -> None:
        self.raw = raw
        # Lua takes any of these for one line break.
        self.code = re.sub(rb"\r\n|\n\r|\r", b"\n", host.chunk(raw, skips_bom=True))
        self.nodes: list[AstNode] = []
        self.tokens: dict[int, list[str]] = defaultdict(list)
        self._read()
        self.functions = [node.parent for node in self.nodes if node.kind == "parameters"]
        self.mentions = [_mention(node) for node in self.nodes if node.kind == "identifier"]
        self.counts = Counter(mention.name for mention in self.mentions)

    def first(self, name: str) -> Mention | None:
        return next((mention for mention in self.mentions if mention.name == name), None)

    def _read(self) -> None:
        starts = [0, *(match.end() for match in re.finditer(b"\n", self.code))]
        root = AstNode("chunk", None, range(len(self.code)), range(0))
        root.parent, token, last_name = root, b"", ""
        # Lua does not limit the length of `a or b or ...`, so no walk of the tree may recurse.
        waiting = [(_parse(self.code), None, root)]
        while waiting:
            parsed, role, parent = waiting.pop()
            kind, (start, end) = parsed.type, parsed.byte_range
            if kind == "comment":
                continue
            if kind == "parenthesized_expression":
                waiting += [(child, role, parent) for child in reversed(parsed.children)]
                continue
            is_entry = parent.kind == "field" and start == parent.span.start and role == "name"
            if kind == "identifier" and (is_entry or token in (b".", b":", b"::", b"goto")):
                kind = "key"
            lines = range(bisect(starts, start), bisect(starts, end - 1) + 1)
            node = AstNode(kind, role, range(start, end), lines)
            if start < end and (kind == "string" or not parsed.child_count):
                token = self.code[start:end]
                self.tokens[lines.start].append(token.decode(errors="replace"))
                node.text = decode(_unquote(token) if kind == "string" else token)
            elif parsed.child_count:
                waiting += reversed([(*pair, node) for pair in _children(parsed)])
            if not parsed.is_named:
                parent.operator = node.text if role == "operator" else parent.operator
                continue
            # A function goes by the name before it: `function M.name()`, or `name = function()`.
            if kind == "parameters" and (parent.role == "value" or parent.children):
                parent.text = last_name
            last_name = node.text or last_name
            node.parent = parent
            parent.children.append(node)
            self.nodes.append(node)
        for node in self.nodes:
            is_operand = node.parent.in_condition and node.parent.operator in ("and", "or")
            node.in_condition = (
                node.role == "condition" or node.parent.operator == "not" or is_operand
            )


def strings(source: bytes) -> list[str]:
    """Return the value of each string literal, in the order of the text."""
    return [node.text for node in Chunk(source).nodes if node.kind == "string"]


def _mention(variable: AstNode) -> Mention:
    node, names = variable, [variable.text]
    while node.role == "table" and node.parent.kind == "dot_index_expression":
        node = node.parent
        names.append(node.children[-1].text)
    return Mention(".".join(names), variable.lines.start, variable, node)


def _parse(code: bytes) -> Any:
    # Imported here, as the checker's worker parses nothing.
    import tree_sitter_lua
    from tree_sitter import Language, Parser

    masked = _REFUSED.sub(lambda match: match[1] or b"X", code)
    # Recovery from a long run of errors reads the file over and over. Cut the file short then.
    allowance = iter(range(_MOST_READINGS * (len(code) // _BLOCK + 1000), 0, -1))

    def read(offset: int, _: object) -> bytes:
        return masked[offset : offset + _BLOCK] if next(allowance, 0) else b""

    return Parser(Language(tree_sitter_lua.language())).parse(read).root_node


def _children(parsed: Any) -> list[tuple[Any, Any]]:
    """Return each child with its role. Asking for roles by index would take quadratic time."""
    cursor = parsed.walk()
    cursor.goto_first_child()
    found = [(cursor.node, cursor.field_name)]
    while cursor.goto_next_sibling():
        found.append((cursor.node, cursor.field_name))
    return found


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
