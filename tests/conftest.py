import os

import pytest

from tests.support.external import NO_POLYBENCH


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport():
    """CI installs all that the tests need, except PolyBench, so there a skip is a failure."""
    report = yield
    if report.skipped and os.environ.get("CI") and NO_POLYBENCH not in str(report.longrepr):
        report.outcome = "failed"
        report.longrepr = f"skipped in CI: {report.longrepr}"
    return report
