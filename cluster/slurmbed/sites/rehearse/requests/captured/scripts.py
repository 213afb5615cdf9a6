"""What a site's Lua can learn of a request and can change in it, erring towards more."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field

from slurmbed.lua import Chunk
from slurmbed.lua.syntax import AstNode

# The parts of a request, each with the names under which job_submit and cli_filter show it.
_NAMES = {
    "time": "time_limit time_min time time-min",
    "nodes": "min_nodes max_nodes nodes",
    "cpus": "num_tasks min_cpus max_cpus cpus_per_task pn_min_cpus ntasks cpus-per-task mincpus "
    "ntasks_per_node ntasks_per_core ntasks-per-node ntasks-per-core tres_per_task bitflags",
    "mem": "pn_min_memory min_mem_per_node min_mem_per_cpu mem mem-per-cpu",
    # All else that chooses nodes, or a share of them.
    "placing": "gres gpus tres_per_job tres_per_node tres_per_socket cpus_per_tres mem_per_tres "
    "features constraint prefer shared oversubscribe exclusive contiguous req_nodes exc_nodes "
    "nodelist exclude reservation licenses pn_min_tmp_disk tmp core_spec core-spec switches "
    "threads_per_core threads-per-core cores_per_socket sockets_per_node ntasks_per_socket "
    "ntasks_per_tres gpus-per-node gpus-per-task cpus-per-gpu mem-per-gpu hint network",
    "partition": "partition",
    "qos": "qos",
    "account": "account",
    "user": "user_id user_name group_id uid gid default_account default_qos assoc_qos "
    "assoc_comment environment",
    "array": "array_inx array",
    "job-name": "name job-name",
    "comment": "comment",
    "chdir": "work_dir chdir",
}
SIZES = ("nodes", "cpus", "mem", "placing")
# A request lacks a part if it lacks this field.
_WHOLE = {"time": "time_limit", "mem": "pn_min_memory"}
_WHOLE |= {part: part for part in ("partition", "qos", "account")}
_NUMBERS = ("time", "nodes", "cpus", "mem")
_PART_OF = {name: part for part, names in _NAMES.items() for name in names.split()}
# Each of these shows the whole request.
_OF_ALL = ("argv", "submit_line", "json_cli_options", "json_env")
# Through these a command's script can learn who runs it.
_OF_SYSTEM = ("os", "io", "posix", "require")
_COMPARISONS = ("<", "<=", ">", ">=", "==", "~=")
_DEEPEST = 50
_SUBMIT = "slurm_job_submit"
# Slurm keeps a flag above this in a job's memory.
_MOST_PLAIN = 1 << 62


@dataclass
class ScriptUse:
    """Requests that agree in the parts in `reads`, and that lie alike to the `marks` of the other
    parts, take the same way through the scripts. A number lies above a mark, or does not.

    `writes` has the texts that a part may be set to, and None among them for any. `fills` is the
    same for a request that lacks the part. With `sees_site`, the scripts look at the partitions.
    """

    reads: set[str] = field(default_factory=set)
    marks: dict[str, set[int | str]] = field(default_factory=dict)
    writes: dict[str, set[str | None]] = field(default_factory=dict)
    fills: dict[str, set[str | None]] = field(default_factory=dict)
    sees_site: bool = False
    # There is a script at all.
    runs: bool = False

    def mentions(self, part: str) -> bool:
        return part in self.reads or part in self.marks

    def settings(self, part: str, *, given: bool) -> set[str | None]:
        """Return what a part may be set to, in a request that has it or lacks it."""
        return self.writes.get(part, set()) | (set() if given else self.fills.get(part, set()))


def script_use(sources: Iterable[Chunk]) -> ScriptUse:
    sources = list(sources)
    use = ScriptUse(runs=bool(sources))
    for source in sources:
        for node in source.nodes:
            if node.kind in ("key", "string") and not _only_modifies(node):
                _note(use, node)
        _note_arguments(use, source)
    names = {node.text for source in sources for node in source.nodes}
    if names.intersection(_OF_SYSTEM) and any(name.startswith("slurm_cli_") for name in names):
        use.reads.add("user")
    return use


def _note(use: ScriptUse, node: AstNode) -> None:
    if node.text in _OF_ALL:
        use.reads.update(_NAMES)
    access = node.parent
    if node.kind == "string" and access.kind == "bracket_index_expression" and node.role == "field":
        is_access = True
    else:
        is_access = node.kind == "key" and access.kind == "dot_index_expression"
    if is_access and (part := _PART_OF.get(node.text)) and _may_be_job(access.children[0]):
        if access.is_target:
            kept = use.fills if _only_if_lacking(access, part) else use.writes
            kept.setdefault(part, set()).add(_assigned(access))
        else:
            _note_reading(use, part, access)
    elif not is_access and (node.kind == "string" or access.kind == "field"):
        if access.operator in _COMPARISONS or _is_logged(node):
            return
        # It may become an index, whole or as a piece of a name.
        for name, part in _PART_OF.items():
            is_piece = "_" in node.text[:1] + node.text[-1:] and len(node.text) > 3
            if node.text == name or (is_piece and node.text in name):
                use.reads.add(part)
                use.writes.setdefault(part, set()).add(None)


def _note_reading(use: ScriptUse, part: str, value: AstNode) -> None:
    marks = use.marks.setdefault(part, set())
    if value.in_condition or _is_logged(value):
        return
    if value.parent.operator in _COMPARISONS:
        other = next(operand for operand in value.parent.children if operand is not value)
        if other.kind == "nil" or _is_constant_of_slurm(other):
            return
        is_number = other.kind == "number" and other.text.isdecimal()
        if is_number and part in _NUMBERS and int(other.text) < _MOST_PLAIN:
            sign, number = value.parent.operator, int(other.text)
            # `x < 5` and `5 > x` part 4 from 5, and `x > 5` parts 5 from 6.
            is_below = sign in (("<", ">=") if value.role == "left" else (">", "<="))
            marks.update([number - 1, number] if sign in ("==", "~=") else [number - is_below])
            return
        # Root is always told from the others.
        if is_number and part == "user" and other.text == "0":
            return
        is_name = part in ("account", "job-name", "comment", "chdir")
        if is_name and other.kind == "string" and value.parent.operator in ("==", "~="):
            marks.add(other.text)
            return
    use.reads.add(part)


def _note_arguments(use: ScriptUse, source: Chunk) -> None:
    """Note what job_submit does with its other two arguments: the partitions and the user's id."""
    hooks = [function for function in source.functions if function.text == _SUBMIT]
    named = sum(node.text == _SUBMIT and not node.children for node in source.nodes)
    lists = [function.items("parameters") for function in hooks]
    if named > len(hooks) or any(node.kind != "identifier" for own in lists for node in own):
        use.reads.add("user")
        use.sees_site = True
    for function, parameters in zip(hooks, lists, strict=True):
        names = [parameter.text for parameter in parameters]
        for mention in source.mentions:
            if mention.variable.span.start in function.span and mention.variable not in parameters:
                use.sees_site |= mention.root in names[1:2]
                if mention.root in names[2:3]:
                    _note_reading(use, "user", mention.node)


def _may_be_job(table: AstNode) -> bool:
    """Say whether a table may be the job. `slurm`, `os` and a loop's variable cannot be."""
    if table.kind != "identifier":
        return True
    loops = (node for node in _above(table) if node.kind == "for_statement")
    clauses = (clause for loop in loops if (clause := loop.child("clause")) and clause.children)
    variables = {node.text for clause in clauses for node in clause.children[0].children}
    return table.text not in {"slurm", "os", *variables}


def _assigned(target: AstNode) -> str | None:
    """Return the text that an assignment gives its one target, or None if it is not just that."""
    targets, *values = target.parent.parent.children
    if len(targets.children) == 1 and values and values[0].children[0].kind == "string":
        return values[0].children[0].text
    return None


def _only_if_lacking(target: AstNode, part: str) -> bool:
    """Say whether an assignment lies in a branch that only a job without that part takes."""
    field_of_job = [target.children[0].text, _WHOLE.get(part)]

    def is_field(node: AstNode) -> bool:
        names = [child.text for child in node.children]
        return node.kind == "dot_index_expression" and names == field_of_job and all(names)

    def implies(test: AstNode, depth: int = 0) -> bool:
        if test.operator in ("and", "or") and depth < _DEEPEST:
            of = any if test.operator == "and" else all
            return of(implies(operand, depth + 1) for operand in test.children)
        if test.operator == "==" and is_field(test.children[0]):
            other = test.children[1]
            is_none = _is_constant_of_slurm(other) and other.children[1].text.startswith("NO_VAL")
            return is_none or other.kind == "nil" or (other.kind, other.text) == ("string", "")
        return test.operator == "not" and is_field(test.children[0])

    for block in _above(target):
        if block.kind.startswith("function_de"):
            break
        test = block.parent.child("condition") if block.role == "consequence" else None
        if test and implies(test):
            return True
    return False


def _is_constant_of_slurm(node: AstNode) -> bool:
    words = [child.text for child in node.children]
    is_field = node.kind == "dot_index_expression" and words[0] == "slurm"
    return is_field and words[1].startswith(("NO_VAL", "INFINITE"))


def _is_logged(node: AstNode) -> bool:
    """Say whether a value goes straight into one of Slurm's functions that log."""
    while node.parent.operator == "..":
        node = node.parent
    if node.parent.kind != "arguments":
        return False
    words = [child.text for child in node.parent.parent.children[0].children]
    return words[:1] == ["slurm"] and words[-1].startswith(("log_", "user_msg"))


def _only_modifies(node: AstNode) -> bool:
    return any(
        above.text == "slurm_job_modify" and above.kind.startswith("function_de")
        for above in _above(node)
    )


def _above(node: AstNode) -> Iterator[AstNode]:
    while node.parent is not node:
        node = node.parent
        yield node
