"""Gather in /kit all that a host needs beside Slurm, in a form that runs on any base.

A program takes Debian's C library and loader along. A library is loaded into the base's own
programs, and so is made to ask for no more than the oldest glibc has.
"""

import re
import shutil
import struct
import subprocess
import sysconfig
from pathlib import Path

from elftools.elf.elffile import ELFFile

LIB, KIT, HERE = Path("/usr/lib/slurmbed"), Path("/kit"), Path(__file__).parent
DEBIAN = Path("/usr/lib", sysconfig.get_config_var("MULTIARCH"))
OLDEST_GLIBC = (2, 28)
# Parts of the C library that were files of their own before 2.34.
ONCE_APART = ("libdl.so.2", "libpthread.so.0", "librt.so.1")

# slurmbed always runs its own copy of these.
OWN = """bash dnsmasq ip mariadb mariadbd munge munged nft patchelf setpriv ssh-keygen sshd tini
unmunge /usr/lib/openssh/sshd-auth /usr/lib/openssh/sshd-session"""
# These are for a base that lacks them.
SPARE = """awk basename cat chmod chown cp crun cut date dd dirname env false find flock getent grep
gzip head hostname id install kill ln ls mkdir mkfifo mktemp mount mv nice pgrep pkill printenv
printf ps readlink rm rmdir rsync sed seq setsid sh sha256sum sleep sort ssh stat tail tar tee test
timeout touch tr true uname wc whoami xargs"""


def run(*argv: object) -> str:
    return subprocess.check_output([str(each) for each in argv], text=True)


def carry_program(name: str) -> None:
    source = shutil.which(name) or name
    target = Path(shutil.copy(source, KIT / "bin" / Path(name).name))
    for library in re.findall(r"(/\S+) \(0x", run("ldd", source)):
        shutil.copy(library, KIT / "lib")
    loader = Path(run("patchelf", "--print-interpreter", target).strip()).name
    run("patchelf", "--set-interpreter", LIB / "lib" / loader, target)
    # Unlike a RUNPATH, this comes before LD_LIBRARY_PATH, and holds for the libraries too.
    run("patchelf", "--force-rpath", "--set-rpath", LIB / "lib", target)


def carry_library(source: Path, target: Path) -> None:
    target.parent.mkdir(parents=True, exist_ok=True)
    target.write_bytes(without_new_versions(source))
    for needed in (*ONCE_APART, LIB / "any" / "libshim.so"):
        run("patchelf", "--add-needed", needed, target)


def without_new_versions(source: Path) -> bytes:
    """Return a library that takes any version of each function that glibc has renewed."""
    data = bytearray(source.read_bytes())
    with source.open("rb") as file:
        elf = ELFFile(file)
        needs, versions, symbols = map(
            elf.get_section_by_name, (".gnu.version_r", ".gnu.version", ".dynsym")
        )
        if needs is None:
            return bytes(data)
        entries, at = [], needs["sh_offset"]
        for library, wanted in needs.iter_versions():
            place = at + library["vn_aux"]
            for each in wanted:
                if parts := re.fullmatch(r"GLIBC_([\d.]+)", each.name):
                    entries.append((tuple(map(int, parts[1].split("."))), place, each))
                place += each["vna_next"]
            at += library["vn_next"]
        oldest = min(entries)[2]
        too_new = {each["vna_other"]: place for v, place, each in entries if v > OLDEST_GLIBC}
        for index, place in too_new.items():
            struct.pack_into("IHHI", data, place, oldest["vna_hash"], 0, index, oldest["vna_name"])
        for number, symbol in enumerate(symbols.iter_symbols()):
            if versions.get_symbol(number)["ndx"] in too_new:
                struct.pack_into("H", data, versions["sh_offset"] + 2 * number, 1)
                # C23's strtol and its kin differ only in reading "0b1".
                skipped = len(symbol.name) - len(symbol.name.removeprefix("__isoc23_"))
                place = symbols["sh_offset"] + symbols["sh_entsize"] * number
                struct.pack_into("I", data, place, symbol["st_name"] + skipped)
    return bytes(data)


def main() -> None:
    for folder in ("bin", "lib", "any"):
        (KIT / folder).mkdir(parents=True)
    for name in (*OWN.split(), *SPARE.split()):
        carry_program(name)
    # libfaketime is loaded into the kit's programs too, and must not bring the base's along.
    for name in (*ONCE_APART, "libm.so.6"):
        shutil.copy(DEBIAN / name, KIT / "lib")
    (KIT / "bin" / "python3").symlink_to(LIB / "conda" / "bin" / "python3")
    for name in ("pip", "pip3"):
        shutil.copy(HERE / "pip", KIT / "bin" / name)
    (KIT / "sshd.conf").write_text(
        f"SshdSessionPath {LIB}/bin/sshd-session\nSshdAuthPath {LIB}/bin/sshd-auth\n"
    )
    as_they_are = ("apt-install", "use-environment", "database", "mariadb.cnf")
    run("cp", "-a", *(LIB / name for name in as_they_are), KIT)

    shutil.copy(HERE / "old-gcc", "/usr/local/bin")
    shim = KIT / "any" / "libshim.so"
    run("old-gcc", "-O2", "-D_GNU_SOURCE", "-fPIC", "-shared", "-o", shim, HERE / "shim.c")
    for name in ("faketime/libfaketimeMT.so.1", "liblua5.1.so.0"):
        carry_library(DEBIAN / name, KIT / "any" / Path(name).name)
    (names := HERE / "renamed").write_text("sem_open slurmbed_no_semaphore\n")
    run("patchelf", "--rename-dynamic-symbols", names, KIT / "any" / "libfaketimeMT.so.1")
    for module in DEBIAN.glob("lua/5.*/**/*.so"):
        carry_library(module, KIT / "any" / module.relative_to(DEBIAN))
    shutil.copytree("/usr/share/lua", KIT / "any" / "lua", dirs_exist_ok=True)


if __name__ == "__main__":
    main()
