"""A form becomes a submission, through the five plug-in points."""
