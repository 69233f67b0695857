"""A batch's report to hand on: its rows by basis, its accuracy and its cost."""

from bidproof.batch.report.facts import BatchReport, report_from, report_of
from bidproof.batch.report.files import check_report_file, report_page, save_report

__all__ = [
    "BatchReport",
    "check_report_file",
    "report_from",
    "report_of",
    "report_page",
    "save_report",
]
