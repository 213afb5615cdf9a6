"""What a Lua policy compares a job with, guessed from its text.

Values are followed without regard to order, and a table's entries by their keys alone. A wrong
guess costs only a needless request, and a missed one shows as lines that no request reached.
"""

from collections import defaultdict
from collections.abc import Container, Iterator
from itertools import product
from typing import NamedTuple

from slurmbed.lua.syntax import AstNode, Chunk
from slurmbed.lua.values import (
    OPERATORS,
    Flow,
    JobField,
    calculate,
    is_amount,
    merge,
    number,
    solve,
)

# Before the name of a field of the job that is being modified.
EXISTING = "existing."

_MIRRORED = {"<": ">", ">": "<", "<=": ">=", ">=": "<=", "==": "==", "~=": "~="}
_NEGATED = {"<": ">=", ">": "<=", "==": "~=", "": "not"}
_NEGATED |= {opposite: relation for relation, opposite in _NEGATED.items()}
_SCOPES = ("chunk", "block", "for_statement", "function_declaration", "function_definition")
_INDEXES = ("dot_index_expression", "bracket_index_expression")
_LISTS = ("arguments", "expression_list", "table_constructor", "method_index_expression")
# These return an argument or its entries, more or less.
_PASSING = ("tonumber", "tostring", "lower", "floor", "ceil", "min", "max", "pairs", "ipairs")
# Each pass follows a value one call deeper.
_PASSES, _MOST_GIVEN = 5, 20


class Predicate(NamedTuple):
    """One test, with the job's fields and the constants that have gone into it.

    `relation` is as if the field came first; `not` and "" test it alone. `compared` has only those
    values with which a field itself is compared.
    """

    fields: list[str]
    numbers: list[int]
    strings: list[str]
    relation: str
    compared: list[tuple[str, int | str]]


class Condition(NamedTuple):
    """A test, those that must hold for it to matter, and the hook or function that it is in."""

    test: Predicate
    given: tuple[Predicate, ...]
    function: str


def conditions(source: Chunk, fields: Container[str]) -> Iterator[Condition]:
    """Yield the script's tests that involve one of these fields."""
    flows = _Flows(source, fields)
    given: dict[AstNode, tuple[Predicate, ...]] = {}
    for node in source.nodes:
        parent, more = node.parent, []
        if node.role == "consequence":
            more = [parent.children[0]]
        elif parent.operator == "and":
            more = [operand for operand in parent.children if operand is not node]
        tests = (test for other in more for test in flows.needs[other])
        given[node] = (*given.get(parent, ()), *tests)[-_MOST_GIVEN:]
        if node.operator not in ("and", "or", "not"):
            for test in flows.needs[node]:
                if node.in_condition or node.operator in _MIRRORED or test.compared:
                    yield Condition(test, given[node], flows.within[node][0])


class _Flows:
    """`needs` has the tests that make a node true, and `within` its outer and inner function."""

    def __init__(self, source: Chunk, fields: Container[str]) -> None:
        self._fields = fields
        self._functions: dict[str, list[AstNode]] = {}
        for function in source.functions:
            self._functions.setdefault(function.text, []).append(function)
        called = {_callee(node) for node in source.nodes if node.kind == "function_call"}
        # These can be called only through a variable, as from a list of rules.
        self._uncalled = [
            name for name in self._functions if name not in called and "slurm_" not in name
        ]
        self._flows: dict[AstNode | None, Flow] = defaultdict(Flow)
        # By variable, by a table's key, and by function for what it returns.
        self._known: dict[object, Flow] = defaultdict(Flow)
        self._variables: dict[AstNode | None, tuple[str, int]] = {}
        self.within: dict[AstNode, tuple[str, str]] = {}
        self.needs: dict[AstNode, list[Predicate]] = {}
        self._resolve(source)
        self._existing = [*map(self._variables.get, self._parameter("slurm_job_modify", 1))]
        for uid in self._parameter("slurm_job_submit", 2) + self._parameter("slurm_job_modify", 3):
            self._assign(uid, Flow.of([JobField("user_id")]))
        children_first = sorted(source.nodes, key=lambda node: -node.span.stop)[::-1]
        # A function is defined before the calls that give its parameters their values.
        for node in children_first * _PASSES:
            self._flows[node] = self._evaluate(node)
        for node in children_first:
            self.needs[node] = self._needs(node) if self._flows[node].fields else []

    def _resolve(self, source: Chunk) -> None:
        """Identify each variable by its name and where its scope ends. Shadowing is ignored."""
        ends: dict[str, int] = defaultdict(int)
        for node in source.nodes:
            outer, inner = self.within.get(node.parent, ("", ""))
            is_function = node.kind in _SCOPES[-2:]
            self.within[node] = (outer or node.text, node.text) if is_function else (outer, inner)
        for mention in source.mentions:
            scope = variable = mention.variable
            if ends[mention.root] <= variable.span.start:
                in_loop = scope.is_target and scope.parent.parent.role == "clause"
                declares = mention.local or in_loop or scope.parent.kind == "parameters"
                while declares and scope.kind not in _SCOPES:
                    scope = scope.parent
                ends[mention.root] = scope.span.stop if declares else 0
            self._variables[variable] = mention.root, ends[mention.root]

    def _parameter(self, name: str, place: int) -> list[AstNode]:
        """Return that parameter of each function of this name."""
        lists = (function.items("parameters") for function in self._functions.get(name, ()))
        return [parameters[place] for parameters in lists if place < len(parameters)]

    def _learn(self, name: object, flow: Flow) -> None:
        self._known[name] = merge(self._known[name], flow)

    def _assign(self, target: AstNode, flow: Flow) -> None:
        table = target.child("table")
        if target in self._variables:
            self._learn(self._variables[target], flow)
        elif self._flows[table].keys:
            entry = self._entry(target.child("field"), flow)
            self._learn(self._variables.get(table), entry)
        elif table and target.children[-1].text not in self._fields:
            self._entry(target.child("field"), flow)

    def _entry(self, key: AstNode | None, value: Flow) -> Flow:
        """Note what a table holds under a key, and return what that adds to the table."""
        keys = self._flows[key].values
        for name in keys:
            self._learn(name, value)
        return merge(Flow((), keys, keys), value)

    def _evaluate(self, node: AstNode) -> Flow:
        """Return an expression's flow from its children's, and note what a statement sets."""
        flows = self._flows
        whole = merge(*(flows[child] for child in node.children))
        match node.kind:
            case "number" if isinstance(amount := number(node.text), float):
                return Flow.of([amount])
            case "string":
                return Flow.of([node.text])
            case "key":
                return Flow((node.text,))
            case "identifier":
                return self._known[self._variables[node]]
            case "field":
                return self._entry(node.child("name"), flows[node.child("value")])
            case "table_constructor":
                return whole._replace(keys=whole.keys or ("",))
            case "function_call":
                return self._call(node, whole)
            case "return_statement":
                self._learn(("return", self.within[node][1]), whole)
            case "assignment_statement" | "for_generic_clause" if len(node.children) == 2:
                values = [flows[value] for value in node.children[1].children] or [Flow()]
                if node.kind == "for_generic_clause":
                    values = [Flow(whole.keys, values[0].inputs), values[0]]
                targets = (target for target in node.children[0].children if target.is_target)
                for place, target in enumerate(targets):
                    self._assign(target, values[min(place, len(values) - 1)])
            case kind if kind in _INDEXES:
                return self._index(node)
            case kind if kind in _LISTS or node.operator in ("and", "or"):
                return whole
            case "unary_expression" if node.operator == "-":
                return Flow(tuple(calculate("-", Flow((0.0,)), whole)), whole.inputs)
            case "binary_expression" if node.operator in (*OPERATORS, ".."):
                left, right = flows[node.child("left")], flows[node.child("right")]
                result = Flow.of(calculate(node.operator, left, right))
                # A text that grows in a loop has endless values, and its parts say more.
                is_growing = node.operator == ".." and len(result.values) > 1
                is_constant = result.values and not (whole.fields or is_growing)
                return result if is_constant else Flow(result.values, whole.inputs)
            case "unary_expression" | "binary_expression":
                return Flow(inputs=whole.inputs)
        return Flow()

    def _call(self, call: AstNode, whole: Flow) -> Flow:
        name, callee = _callee(call), call.children[0]
        is_local = callee in self._variables and self._variables[callee][1] > 0
        is_indirect = name not in self._functions and (is_local or callee.kind == _INDEXES[1])
        functions = self._uncalled if is_indirect else [name]
        for function, (place, argument) in product(functions, enumerate(call.items("arguments"))):
            for parameter in self._parameter(function, place):
                self._assign(parameter, self._flows[argument])
        if name in self._functions:
            return merge(self._known["return", name], Flow(inputs=whole.inputs))
        values = [value for value in whole.values if value != name]
        if name == "tonumber":
            values = [*map(number, values)]
        return whole._replace(values=tuple(values)) if name in _PASSING else Flow((), whole.inputs)

    def _index(self, node: AstNode) -> Flow:
        owner, key = node.child("table"), node.children[-1]
        table, keys = self._flows[owner], self._flows[key]
        prefix = EXISTING if self._variables.get(owner, "") in self._existing else ""
        is_literal = key.kind in ("key", "string")
        names = [name for name in keys.values if isinstance(name, str) and name in self._fields]
        fields = Flow.of(JobField(prefix + name) for name in names)
        if names and not table.keys:
            return fields
        if not is_literal:
            chosen_by = keys.inputs + table.keys if keys.fields else ()
            return merge(table, Flow(inputs=keys.inputs, chosen_by=chosen_by))
        inputs = table.chosen_by if key.text in table.keys else table.inputs
        return merge(fields, self._known[key.text], Flow((), inputs, (), table.chosen_by))

    def _needs(self, node: AstNode) -> list[Predicate]:
        operands = node.children[:1] if node.operator == "or" else node.children
        if node.operator in ("and", "or", "not"):
            tests = [test for operand in operands for test in self.needs[operand]][-_MOST_GIVEN:]
            if node.operator == "not":
                return [test._replace(relation=_NEGATED[test.relation]) for test in tests]
            return tests
        relation, flow = "", self._flows[node]
        compared: list[tuple[str, int | str]] = []
        if node.operator in _MIRRORED:
            left, right = self._flows[operands[0]], self._flows[operands[-1]]
            relation = node.operator if left.fields else _MIRRORED[node.operator]
            compared += solve(self._subject(operands[0]).values, right.values)
            compared += solve(self._subject(operands[-1]).values, left.values)
        elif node.kind in _INDEXES:
            compared += solve(self._flows[operands[-1]].values, self._flows[operands[0]].keys)
        exact = [value for _, value in compared if isinstance(value, int)]
        rough = [int(atom) for atom in flow.inputs if isinstance(atom, float) and is_amount(atom)]
        numbers = [*(amount for amount in rough if amount not in exact), *exact]
        strings = [text for text in flow.inputs if isinstance(text, str) and text]
        return [Predicate(flow.fields, numbers, strings, relation, compared)]

    def _subject(self, node: AstNode) -> Flow:
        """Return an operand's flow. For `minutes(job.time)` or `#job.name`, return the field's."""
        for _ in range(6):
            if any(isinstance(value, JobField) for value in self._flows[node].values):
                break
            node = node.children[-1] if node.children and node.kind not in _INDEXES else node
        return self._flows[node]


def _callee(call: AstNode) -> str:
    """Return the last name of what is called: `check` for `rules.check(job)`."""
    callee = call.children[0]
    return callee.children[-1].text if callee.children else callee.text
