"""Writes the C source of the two cffi modules, and the embedded interpreter's search path."""

import json
import sys
from pathlib import Path

from cffi import FFI

PACKAGES = "/usr/lib/slurmbed/python"
# Each module's header, and the files that say what Python sees of it.
MODULES = {"ffi": ("bridge.h", "ffi.cdef", "exported.h"), "jobs": ("jobs.h", "jobs.cdef")}


def main() -> None:
    for name, (header, *declarations) in MODULES.items():
        ffi = FFI()
        ffi.cdef("".join(Path(file).read_text() for file in declarations))
        ffi.set_source(f"_slurmbed_{name}", f'#include "{header}"')
        ffi.emit_c_code(f"{name}.c")
    folders = [PACKAGES, *(folder for folder in sys.path[1:] if not folder.endswith(".zip"))]
    literals = ", ".join(f"L{json.dumps(folder)}" for folder in folders)
    home = f"#define PYTHON_HOME L{json.dumps(sys.prefix)}\n"
    Path("python_path.h").write_text(f"{home}#define PYTHON_PATH {literals}\n")


if __name__ == "__main__":
    main()
