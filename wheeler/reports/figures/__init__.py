"""Matplotlib figures. Each draws a bounded sample of groups and rows, and its caption says which."""
