"""Pages that are built as a tree and hold no script, so that text stays text."""

from pathlib import Path
from xml.etree.ElementTree import Element, SubElement, tostring

from slurmbed.base.text import plain

_POLICY = "default-src 'none'; style-src 'unsafe-inline'"


def new_page(title: str, style: Path) -> tuple[Element, Element]:
    """Return a page and its body."""
    page = Element("html", lang="en")
    head = add(page, "head")
    add(head, "meta", charset="utf-8")
    SubElement(head, "meta", {"http-equiv": "Content-Security-Policy", "content": _POLICY})
    add(head, "meta", name="viewport", content="width=device-width, initial-scale=1")
    add(head, "title", words=title)
    add(head, "style").text = style.read_text()
    return page, add(page, "body")


def written(page: Element) -> str:
    return f"<!doctype html>\n{tostring(page, encoding='unicode', method='html')}\n"


def add(
    parent: Element, tag: str, classes: str = "", words: str | None = None, **attributes: str
) -> Element:
    attributes |= {"class": classes.strip()} if classes.strip() else {}
    element = SubElement(parent, tag, {key: _visible(value) for key, value in attributes.items()})
    element.text = words and _visible(words)
    return element


def _visible(content: str) -> str:
    return "\n".join(map(plain, content.split("\n")))
