"""What the Lua half of this package asks of Python.

Lua gets one function, `host(request, ...)`, and only strings pass through it, so a script can
reach no Python object. On top of it, `import(name)` gives a neighbouring .lua file as a chunk.
"""

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable

BOM = b"\xef\xbb\xbf"
_FOLDER = __file__.removesuffix("host.py")
# A module's source, or its bytecode once a state has compiled it; by name and Lua version.
modules: dict[tuple[bytes, bytes], bytes] = {}


def module(name: bytes, version: bytes = b"") -> bytes:
    """Return the code of a .lua file in this folder."""
    if (name, version) in modules:
        return modules[name, version]
    with open(f"{_FOLDER}{name.decode()}.lua", "rb") as file:
        return modules.setdefault((name, version), file.read())


def text(message: bytes) -> str:
    """A Lua string as Slurm's C would print it."""
    return message.partition(b"\0")[0].decode(errors="backslashreplace")


def chunk(source: bytes, *, skips_bom: bool) -> bytes:
    """What luaL_loadfile compiles of a file. Only Lua 5.2 and later skip a byte order mark."""
    if skips_bom:
        source = source.removeprefix(BOM)
    if not source.startswith(b"#"):
        return source
    rest = source.partition(b"\n")[2]
    return rest if rest.startswith(b"\x1b") else b"\n" + rest


def serve(log: "Callable[[str, str], None]", request: bytes, *args: bytes) -> bytes | None:
    """Answer one call of `host`."""
    if request == b"log":
        log(args[0].decode(), text(args[1]))
        return None
    if request == b"module":
        return module(args[0], args[1])
    if request == b"compiled":
        modules[args[0], args[1]] = args[2]
        return None
    if request == b"minutes":
        from slurmbed_runtime.lua.duration import minutes

        return b"%d" % minutes(*args)

    from slurmbed_runtime.lua import convert

    if request == b"refusal":
        return convert.refusal(args[0], args[1])
    return {b"dump": convert.dump, b"parse": convert.parse}[request](*args)
