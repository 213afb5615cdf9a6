"""Text from hosts and users, which may hold any byte."""


def encode(text: str | bytes) -> bytes:
    return text.encode(errors="surrogateescape") if isinstance(text, str) else text


def decode(data: bytes) -> str:
    """Return text from which `encode` gives back every byte, UTF-8 or not."""
    return data.decode(errors="surrogateescape")


def cut(text: str, longest: int) -> str:
    return text if len(text) <= longest else f"{text[: longest - 3]}..."


def plain(text: object) -> str:
    """Spell out the characters that a terminal would obey, or that have no encoding."""
    shown = str(text).expandtabs(4)
    if shown.isprintable():
        return shown
    return "".join(each if each.isprintable() else ascii(each)[1:-1] for each in shown)
