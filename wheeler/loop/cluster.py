"""Where `connect` used to be."""

from wheeler.loop.dask import connect  # noqa: F401
