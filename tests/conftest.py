import gc
import os
import signal

import pytest

from tests.support.external import NO_CHECKOUT

# A shell starts background jobs with Ctrl-C ignored, and some tests press it.
signal.signal(signal.SIGINT, signal.default_int_handler)


def pytest_collection_finish():
    """Thousands of tests make a large heap, which each garbage collection would walk again."""
    gc.freeze()
    gc.set_threshold(50_000, 20, 20)


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport():
    """CI installs all that the tests need, except checkouts, so other skips are failures."""
    report = yield
    if report.skipped and os.environ.get("CI") and NO_CHECKOUT not in str(report.longrepr):
        report.outcome = "failed"
        report.longrepr = f"skipped in CI: {report.longrepr}"
    return report


@pytest.fixture(autouse=True, scope="session")
def _temporary_cache(tmp_path_factory):
    """Compiled code is cached on disk, and tests keep out of the user's cache."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("POLYANA_CACHE", str(tmp_path_factory.mktemp("cache")))
        yield
