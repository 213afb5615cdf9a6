"""Writes the C source of the module `_slurmbed_ffi`, and the embedded interpreter's search path."""

import json
import sys
from pathlib import Path

from cffi import FFI

PACKAGES = "/usr/lib/slurmbed/python"


def main() -> None:
    ffi = FFI()
    ffi.cdef(Path("ffi.cdef").read_text())
    ffi.set_source("_slurmbed_ffi", '#include "bridge.h"')
    ffi.emit_c_code("ffi.c")
    folders = [PACKAGES, *(folder for folder in sys.path[1:] if not folder.endswith(".zip"))]
    literals = ", ".join(f"L{json.dumps(folder)}" for folder in folders)
    home = f"#define PYTHON_HOME L{json.dumps(sys.prefix)}\n"
    Path("python_path.h").write_text(f"{home}#define PYTHON_PATH {literals}\n")


if __name__ == "__main__":
    main()
