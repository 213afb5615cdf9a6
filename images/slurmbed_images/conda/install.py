"""install.py FILE: fill each folder that the JSON file names with the packages that it lists."""

import asyncio
import json
import os
import subprocess
import sys
from pathlib import Path

from rattler import GenericVirtualPackage, PackageName, Platform, Version, install, solve
from rattler.exceptions import SolverError

# What the oldest base has, whatever this image has.
_SYSTEM = {"__glibc": "2.28", "__linux": "4.18", "__unix": "0"}


async def fill(folder: str, packages: list[str]) -> None:
    system = [GenericVirtualPackage(PackageName(k), Version(v), "0") for k, v in _SYSTEM.items()]
    wanted = [each.format(platform=Platform.current()) for each in packages]
    print("installing", *wanted, flush=True)
    try:
        records = await solve(["conda-forge"], wanted, virtual_packages=system)
    except SolverError as error:
        sys.exit(f"E: conda-forge does not have {wanted[0]} for {Platform.current()}: {error}")
    await install(records, folder, show_progress=False)
    # Layers change files' times, and Python would compile anew in every job, or as root write.
    for library in {each.resolve() for each in Path(folder).glob("lib/python3.*/os.py")}:
        compiler = [f"{folder}/bin/python3", "-m", "compileall", "-qq", "-f", "-j0"]
        subprocess.run([*compiler, "--invalidation-mode=unchecked-hash", library.parent])


async def main() -> None:
    for folder, packages in json.loads(Path(sys.argv[1]).read_text()).items():
        await fill(folder, packages)
    # rattler's threads can crash an interpreter that is shutting down.
    os._exit(0)


if __name__ == "__main__":
    asyncio.run(main())
