"""Steps that read programs without running them: Slurm's library, and a site's scripts."""

import os
import re
import shutil
import subprocess
from pathlib import Path

from slurmbed_images.protocol import BASH, CONF_DIR, LIB

# How each language is read without being run. Most sites' sh is bash, and a script can turn
# extglob on as it runs.
_READERS = {
    "sh|bash|dash": [BASH, "-O", "extglob", "-n"],
    "perl": ["perl", "-c"],
    "zsh": ["zsh", "-n"],
    "t?csh": ["tcsh", "-n"],
}
_PROGRAMS = "slurmctld slurmd slurmstepd slurmdbd sackd srun salloc sbatch sbcast scontrol scrontab"


def library_words() -> list[str]:
    """Return the names in Slurm's library, which has those of all its keys and flags."""
    program = os.path.realpath(shutil.which("scontrol") or "scontrol")
    listing = {**os.environ, "LD_TRACE_LOADED_OBJECTS": "1"}
    # A program that is linked statically does run, and must not read the agent's input.
    linked = subprocess.run([program], env=listing, input="", capture_output=True, text=True)
    paths = [program, *re.findall(r"=> (\S*/libslurm\S*)", linked.stdout)]
    content = b"".join(Path(path).read_bytes() for path in paths)
    return sorted({word.decode() for word in re.findall(rb"\0([A-Za-z]\w{2,40})(?=\0)", content)})


def last_words() -> list[str]:
    """Return the last word of each string in Slurm's programs and plugins, and in the site's
    plugins, with its `=` if it has one."""
    plugins = [*Path(LIB, "plugins").glob("*.so"), *Path(CONF_DIR).rglob("*.so")]
    # These name the fields of the REST API, and read no setting.
    files = [path for path in plugins if not path.name.startswith(("data_parser", "openapi"))]
    files += map(Path, filter(None, map(shutil.which, _PROGRAMS.split())))
    words: set[bytes] = set()
    for file in files:
        # Backwards, a match can start only at a string's end, which is many times faster.
        words.update(re.findall(rb"\0(=?\w{3,60})", file.read_bytes()[::-1]))
    return sorted(word[::-1].decode() for word in words)


def check_syntax(path: str) -> tuple[str, int | None, str]:
    """Return `sound`, `broken` or `unread`, with the line and the reason."""
    content = Path(path).read_bytes()
    first = content.partition(b"\n")[0].decode(errors="replace")
    names = [os.path.basename(word) for word in first[2:].split()] if first[:2] == "#!" else ["sh"]
    name = next((word for word in names if not re.match(r"env$|-|\w+=", word)), "")
    if re.fullmatch(r"(platform-)?python[\d.]*", name):
        try:
            compile(content, path, "exec")
        except SyntaxError as error:
            # Python 2 is another language, and a bare `python` can be that.
            return "broken" if "python3" in name else "unread", error.lineno, error.msg
        return "sound", None, ""
    argv = next((argv for names, argv in _READERS.items() if re.fullmatch(names, name)), None)
    if not argv or not shutil.which(argv[0]):
        return "unread", None, f"the model cannot check what {name or first} reads"
    try:
        done = subprocess.run([*argv, path], input=b"", capture_output=True, timeout=60)
    except subprocess.TimeoutExpired:
        return "unread", None, f"{name} did not finish reading it"
    errors = done.stderr.decode(errors="replace")
    said = errors.partition("\n")[0].partition(" in @INC")[0]
    if not done.returncode:
        return "sound", None, ""
    line = re.search(r"line (\d+)", said)
    # Perl loads modules as it reads, and those may be on the real hosts alone.
    outcome = "unread" if name == "perl" and "BEGIN failed" in errors else "broken"
    return outcome, int(line[1]) if line else None, re.sub(r"^\S+: line \d+: ", "", said)
