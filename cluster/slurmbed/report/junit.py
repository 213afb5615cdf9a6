"""A report as JUnit XML."""

import io
from collections.abc import Mapping

from junitparser import Attr, Failure, JUnitXml, Skipped, TestCase, TestSuite

from slurmbed.report.model import Document, JUnitCase
from slurmbed.report.text import visible


class _LocatedCase(TestCase):
    file = Attr()
    line = Attr()


def render(report: Document, name: str, properties: Mapping[str, str]) -> str:
    """Return one suite with the items' cases and the verdict. An empty property is left out."""
    suite = TestSuite(visible(name))
    for key, value in properties.items():
        if value:
            suite.add_property(key, visible(value))
    cases = [item.case for part in report.parts for section in part for item in section.items]
    if report.verdict.style == "failed":
        cases.append(JUnitCase("verdict", "ready", "failed", report.verdict.text))
    else:
        cases.append(JUnitCase("verdict", "ready", "passed"))
    suite.add_testcases([_element(case) for case in cases if case])
    suites = JUnitXml()
    suites.add_testsuite(suite)
    # Pretty printing would turn a line end in an attribute into a space.
    suites.write(written := io.BytesIO())
    return written.getvalue().decode()


def _element(case: JUnitCase) -> TestCase:
    element = _LocatedCase(visible(case.name), case.group)
    if case.file is not None:
        element.file = visible(case.file)
    if case.line is not None:
        element.line = str(case.line)
    text = visible(case.text)
    if case.outcome != "passed":
        result = (Failure if case.outcome == "failed" else Skipped)(text.partition("\n")[0])
        result.text = text
        element.result = [result]
    elif text:
        element.system_out = text
    return element
