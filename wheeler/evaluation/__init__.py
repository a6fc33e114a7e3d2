"""A form becomes a submission, through the five plug-in points."""

from wheeler.evaluation.binding import CallPlan
from wheeler.evaluation.faults import GroupFailure

__all__ = ["CallPlan", "GroupFailure"]
