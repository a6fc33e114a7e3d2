"""A file or DataFrame becomes groups: `select(read_table(source), ...)` gives a `Dataset`.

Importing this package loads NumPy alone. Arrow waits for the first table, and pandas for a DataFrame.
"""

from wheeler.data.dataset import Dataset
from wheeler.data.group import Group
from wheeler.data.selection import select
from wheeler.data.sources import Source, read_table
from wheeler.data.table import Table

__all__ = ["Dataset", "Group", "Source", "Table", "read_table", "select"]
