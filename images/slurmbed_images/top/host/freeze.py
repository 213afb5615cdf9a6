"""Compile the modules that the embedded Python starts with into the archive of interpreter.c."""

import ast
import json
import marshal
import struct
import sys
import sysconfig
from pathlib import Path

PACKAGES = Path("/usr/lib/slurmbed/python")
ARCHIVE = PACKAGES / "slurmbed_runtime/__pycache__/frozen"
STANDARD = ("__future__.py", "encodings/__init__.py", "encodings/aliases.py", "encodings/utf_8.py")


def compiled_lua() -> str:
    """Return a statement that gives lua/host.py the bytecode that each state needs."""
    sys.path.insert(0, str(PACKAGES))
    from slurmbed_runtime.lua import host, script

    script.Script(b"", "", log=lambda level, message: None, cluster_name="").load()
    return f"modules.update({host.modules!r})"


def entry(root: Path, path: Path) -> bytes:
    """Return a module's name, whether it is a package, the size of its code, and the code."""
    is_package = path.name == "__init__.py"
    name = ".".join((path.parent if is_package else path.with_suffix("")).relative_to(root).parts)
    tree = ast.parse(path.read_bytes())
    # Python does not tell a frozen module where it came from.
    origin = f"__file__ = {str(path)!r}"
    if is_package:
        origin += f"; __path__ = [{str(path.parent)!r}]"
    futures = [
        n for n, line in enumerate(tree.body, 1) if getattr(line, "module", 0) == "__future__"
    ]
    start = max(futures, default=0)
    tree.body[start:start] = ast.parse(origin).body
    if name == "slurmbed_runtime.lua.host":
        tree.body += ast.parse(compiled_lua()).body
    code = marshal.dumps(compile(tree, path, "exec", optimize=2))
    return struct.pack("60s?i", name.encode(), is_package, len(code)) + code


def main() -> None:
    facts = PACKAGES.with_name("build.json")
    if not facts.exists() or "bridge" in json.loads(facts.read_text())["lacks"]:
        return
    standard = Path(sysconfig.get_path("stdlib"))
    entries = [entry(standard, standard / name) for name in STANDARD]
    for package in ("slurmbed_configless", "slurmbed_runtime"):
        entries += [entry(PACKAGES, path) for path in sorted((PACKAGES / package).rglob("*.py"))]
    ARCHIVE.write_bytes(b"".join(entries))


if __name__ == "__main__":
    main()
