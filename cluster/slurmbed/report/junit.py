"""A report as JUnit XML."""

import io
from collections.abc import Mapping

from junitparser import Attr, Error, Failure, JUnitXml, Skipped, TestCase, TestSuite

from slurmbed.report.model import CaseOutcome, Document, JUnitCase
from slurmbed.report.text import visible

_RESULTS = {"failed": Failure, "error": Error, "skipped": Skipped}
# By the verdict's style.
_VERDICTS: dict[str, CaseOutcome] = {"passed": "passed", "failed": "failed", "warning": "error"}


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
    outcome = _VERDICTS[report.verdict.style]
    cases.append(JUnitCase("verdict", "ready", outcome, report.verdict.text))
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
        result = _RESULTS[case.outcome](text.partition("\n")[0])
        result.text = text
        element.result = [result]
    elif text:
        element.system_out = text
    return element
