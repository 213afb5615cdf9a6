"""HTML pages. Each is one file that holds no script and loads nothing."""

from collections.abc import Callable
from functools import cache

from slurmbed.report.text import visible


def render(template: str, **values: object) -> str:
    """Fill in a file of the folder `templates`. Every value is shown as text."""
    return _renderer(template)(values)


@cache
def _renderer(template: str) -> Callable[[dict[str, object]], str]:
    # It is slow to import, and most commands make no page.
    import jinja2

    environment = jinja2.Environment(
        loader=jinja2.PackageLoader("slurmbed.report"),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        # What a macro returns is HTML already.
        finalize=lambda value: value if hasattr(value, "__html__") else visible(value),
        trim_blocks=True,
        lstrip_blocks=True,
        keep_trailing_newline=True,
    )
    return environment.get_template(template).render
