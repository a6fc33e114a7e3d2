"""From the data options to a table that is ready for its roles, for a fit and for rows to predict."""

import logging
from collections.abc import Sequence

from msgspec.structs import replace

from wheeler.api.equations import target_of
from wheeler.data import Dataset, Source, Table, read_table, select
from wheeler.data.arranging import filtered, lengthened, with_missing
from wheeler.data.names import matches
from wheeler.data.roles import split_names
from wheeler.data.schema import Schema
from wheeler.runs.options import DataOptions, Names


def read(
    data: Source, options: DataOptions, formulas: Sequence[str] = (), covariates: Names = ()
) -> tuple[Table, DataOptions]:
    """The table, and the options with the roles that --wide and the formulas' left sides give."""
    table = with_missing(read_table(data, sheet=options.sheet), options.missing)
    if options.over is None:
        options = replace(options, target=target_of(formulas, table.symbols, options))
    if options.wide is not None:
        groups = split_names(table, options.group_by or ())
        kept = [
            name
            for each in (options.inputs, options.sigma, covariates)
            for name in split_names(table, each or ())
        ]
        table = lengthened(table, options.wide, options.target, groups, kept)
        group_by = tuple(dict.fromkeys([*map(table.find, groups), *table.default_group_by]))
        options = replace(options, target=table.columns[-1], group_by=group_by)
    return filtered(table, options.where), options


def dataset_of(table: Table, options: DataOptions) -> Dataset:
    dataset = select(
        table,
        target=options.target,
        inputs=options.inputs,
        group_by=options.group_by,
        sigma=options.sigma,
        time_unit=options.time_unit,
    )
    if (sides := dataset.censored) is not None:
        logging.getLogger("wheeler").info(
            "%s of %s rows are censored: the fit uses only that they lie beyond their limits.",
            f"{(sides != 0).sum():,}",
            f"{len(sides):,}",
        )
    return dataset


def read_new_rows(data: Source, fitted: DataOptions, columns: Schema, given: DataOptions) -> Table:
    """Read rows to predict as the `fitted` ones were read, unless the `given` options say otherwise."""
    table = with_missing(with_missing(read_table(data, sheet=given.sheet), fitted.missing), given.missing)
    is_long = all(matches(name, table.symbols) for name in columns.group_by)
    if (wide := given.wide or (None if is_long else fitted.wide)) is not None:
        kept = [*columns.inputs.values(), *filter(None, [columns.sigma])]
        table = lengthened(table, wide, columns.target, columns.group_by, kept)
    return filtered(table, given.where)
