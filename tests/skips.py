"""With SEGUE_TESTS_MUST_RUN=1 a skip is a failure, so that CI cannot pass by lacking a program."""

import os

import pytest


def _fail_if_skipped(report):
    expected_failure = hasattr(report, "wasxfail")  # pytest reports these as skipped too.
    if report.skipped and not expected_failure and os.environ.get("SEGUE_TESTS_MUST_RUN") == "1":
        _, _, reason = report.longrepr
        report.outcome = "failed"
        report.longrepr = f"{reason} (SEGUE_TESTS_MUST_RUN=1 allows no skips)"
    return report


@pytest.hookimpl(wrapper=True, tryfirst=True)
def pytest_runtest_makereport():
    return _fail_if_skipped((yield))


@pytest.hookimpl(wrapper=True, tryfirst=True)
def pytest_make_collect_report():
    return _fail_if_skipped((yield))
