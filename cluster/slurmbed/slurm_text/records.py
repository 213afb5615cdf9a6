"""Slurm's `Key=value` records, and its tables with `|` between the columns."""

import re

Fields = dict[str, str]

# Each of these takes the rest of its line.
_FREE_TEXT = re.compile(
    r"(?m)(?:^ +| (?=JobName=))(JobName|\w*Comment|Extra|Command|SubmitLine|WorkDir|Std\w+|OS"
    r"|Reason)=(.*(?:\n {10}.*)*)"
)
# The name, the folder and the WCKey are the user's, and can look like fields.
_COMPLETION = re.compile(
    r"(JobId=\d+ UserId=\S+ GroupId=\S+) Name=(.*) (JobState=\w+ Partition=\S* TimeLimit=.*?)"
    r" WorkDir=(.*) (ReservationName=.*?) WcKey=.* (Cluster=.* ExitCode=\d+:\d+) *"
)


def fields(record: str) -> Fields:
    """Read one record of `scontrol show`. Of a repeated key the first counts, as free text comes
    later and can look like a field."""
    found: Fields = {}
    for pair in re.split(r"\s+(?=[A-Z][\w/:]*=)", _FREE_TEXT.sub("", record).strip()):
        found.setdefault(*pair.partition("=")[::2])
    for key, value in _FREE_TEXT.findall(record):
        found.setdefault(key, value.replace("\n" + " " * 10, "\n"))
    return found


def blocks(shown: str, first: str) -> list[Fields]:
    """Return the records of `scontrol show` that start with the key `first`."""
    return [fields(block) for block in re.split(rf"(?:\A|\n\n+)(?={first}=)", shown)[1:]]


def stored_blocks(text: str, first: str) -> list[Fields]:
    """As `blocks`, for a user's file, which may have lost the blank lines between its records."""
    return blocks(re.sub(rf"(?m)^(?={first}=)", "\n\n", text), first)


def by_name(shown: str, first: str) -> dict[str, Fields]:
    """Return the records of `scontrol --oneliner show` by their key `first`. Not for jobs."""
    found = (fields(line) for line in shown.split("\n") if line.startswith(f"{first}="))
    return {record.pop(first): record for record in found}


def config(shown: str) -> Fields:
    """Read `scontrol show config`."""
    return dict(re.findall(r"(?m)^([^\s=]+) += ?(.*?) *$", shown))


def table(shown: str) -> list[Fields]:
    """Read the output of `--parsable2`, with its header."""
    header, *rows = (line.split("|") for line in shown.splitlines() or [""])
    return [dict(zip(header, row, strict=False)) for row in rows]


def completion(line: str) -> Fields | None:
    """Read a line of jobcomp/filetxt's log. Return None if it is no whole record."""
    if not (match := _COMPLETION.fullmatch(line)):
        return None
    head, name, middle, folder, account, tail = match.groups()
    return {**fields(f"{head} {middle} {account} {tail}"), "Name": name, "WorkDir": folder}


def value(text: str) -> str:
    """Return a field's text, which is empty where Slurm prints its word for none."""
    return "" if text in ("(null)", "N/A") else text


def exit_status(text: str) -> int:
    """Return a shell's status for `STATUS:SIGNAL`, or for the wait status of older releases."""
    if ":" in text:
        status, signal = map(int, text.split(":"))
    elif 0 <= (raw := int(text or 0)) <= 0xFFFF:
        status, signal = raw >> 8, raw & 0x7F
    else:
        return 0
    return 128 + signal if signal else status
