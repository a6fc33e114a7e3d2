"""A file or DataFrame becomes groups: `select(read_table(source), ...)` gives a `Dataset`.

A `Source` is what the user names: files or a DataFrame. It is read into a `Table`, whose cells are still as
written. `select` gives the columns their roles (a `Schema`), converts them to NumPy (`Columns`), and sorts
the rows into groups (a `Dataset`).

Worker processes import this package, so it loads Arrow only to read a table, and never loads pandas.
"""

from wheeler.data.dataset import Dataset
from wheeler.data.group import Group
from wheeler.data.selection import select
from wheeler.data.sources import Source, read_table
from wheeler.data.table import Table

__all__ = ["Dataset", "Group", "Source", "Table", "read_table", "select"]
