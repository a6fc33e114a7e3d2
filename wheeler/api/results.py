"""A fitted law, and what can be made of it. Heavy imports wait until they are needed."""

from abc import abstractmethod
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from functools import cache, cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from wheeler.api.forecast import Forecaster
from wheeler.api.keywords import sort_keywords
from wheeler.api.predictor import Predictor
from wheeler.api.reading import read_new_rows
from wheeler.api.write_up import Place, WriteUp
from wheeler.data import Dataset, Source, Table
from wheeler.data.schema import Schema
from wheeler.errors import InputError, suggestion
from wheeler.forms.system import System
from wheeler.inference.curves import Curves, form_of, positions
from wheeler.models.model import Bounds
from wheeler.models.requirement import Requirement
from wheeler.reports import outline
from wheeler.reports.blocks import Section
from wheeler.reports.code import to_python, to_sympy
from wheeler.reports.figures.look import Look
from wheeler.reports.findings import Findings
from wheeler.reports.latex import to_latex
from wheeler.reports.system_code import system_to_python, system_to_sympy
from wheeler.runs.options import DataOptions
from wheeler.runs.submission import Submission

if TYPE_CHECKING:
    import pandas as pd
    import pyarrow as pa

    from wheeler.evaluation.evaluator import Evaluator
    from wheeler.reports.figures.gallery import Gallery


class Result(WriteUp):
    """A law with each group's constants."""

    dataset: Dataset

    @cached_property
    def held_out(self) -> Submission | None:
        """The law, refitted on groups that the search never saw."""
        return None

    @property
    @abstractmethod
    def fitted(self) -> Submission:
        """The law's form and constants, as arrays."""

    @property
    @abstractmethod
    def columns(self) -> Schema: ...

    @abstractmethod
    def _evaluator(self, scorer: Any, points: dict[str, Any]) -> "Evaluator":
        """The evaluator that fits new groups as these were fitted."""

    @abstractmethod
    def _settings(self) -> dict[str, Any]:
        """How the result was made."""

    @property
    @abstractmethod
    def reading(self) -> DataOptions:
        """How the data was read."""

    @property
    def _findings(self) -> Findings | None:
        """The search that found the law, if one did."""
        return None

    @property
    def _folder(self) -> Path:
        """Where a report goes by default."""
        return Path()

    @property
    def expression(self) -> str | None:
        return self.fitted.expression

    @property
    def constants(self) -> "pd.DataFrame":
        """A row for each group: its constants and their errors, rows, score, loss, flags and failure."""
        frame = self._table().to_pandas()
        return frame.set_index(frame.columns[0])

    def covariance(self, group: Any = None) -> "pd.DataFrame":
        """The covariance of one group's constants, as R's `vcov` gives it. By default, every group's."""
        import pandas as pd

        [curves, *_], names, labels = self.curves, self.fitted.constants, self.fitted.labels
        if not curves.has_bands:
            raise InputError("This fit has no covariance: its scorer used a loss or weights of its own.")
        if group is not None or len(labels) == 1:
            curves, place = self._fit_of(labels[0] if group is None else group)
            return pd.DataFrame(curves.uncertainty.matrices[place], names, names)
        stacked = np.vstack(list(curves.uncertainty.matrices))
        return pd.DataFrame(stacked, pd.MultiIndex.from_product([labels, names]), names)

    @cached_property
    def curves(self) -> list[Curves]:
        """The fit, and then that of the held-out groups if there is one."""
        form_of(self.fitted, self.columns)  # Refuses a program before the table is read.
        law = self._curves_of(self.fitted, None)
        return [law, self._curves_of(self.held_out, law)] if self.held_out else [law]

    def _curves_of(self, fitted: Submission, basis: Curves | None) -> Curves:
        return Curves.of(fitted, self.columns, self.dataset, basis)

    def read(self, data: Source, **options: Any) -> Table:
        """Rows to predict, read as the fitted ones were. Options: sheet, wide, where and missing."""
        given = DataOptions(**sort_keywords(options, [DataOptions])[0])
        return read_new_rows(data, self.reading, self.columns, given)

    def predict(self, data: "Source | None" = None, **options: Any) -> "pd.Series | pd.DataFrame":
        """Apply the law to each row, with its group's constants. Options: see `read`, `predictor`.

        `data` is a path or a DataFrame with the inputs and the group columns; by default, the fitted rows.
        Returns a Series, or with `band` the columns predicted, lower and upper, on the DataFrame's index.
        A row that lacks an input, or is in a failed group, gives NaN.
        """
        import pandas as pd

        reading = {
            name: options.pop(name) for name in ("sheet", "wide", "where", "missing") if name in options
        }
        if data is None and any(reading.values()):
            name = next(name for name, value in reading.items() if value)
            raise InputError(f"{name} says how to read new rows. Give those too, as data.")
        predictor, table = self.predictor(**options), None if data is None else self.read(data, **reading)
        frame = pd.DataFrame(predictor.apply(table), index=(table or self.dataset.table).index)
        return frame if predictor.band or "predicted" not in frame else frame["predicted"]

    def predictor(
        self,
        band: str | None = None,
        level: float = 0.95,
        refit: bool = False,
        scorer: Any = None,
        jobs: int | None = None,
        **points: Callable[..., Any],
    ) -> Predictor:
        """A predictor with these options, to be applied to tables.

        Args:
            band: "confidence" brackets the true curve, and "prediction" a new measurement.
            refit: Fit constants for each new group, to those of its rows that have a target.
            scorer: The run's own scorer, if refitting or grouping needs it. So too the plug-ins in `points`.
        """
        evaluator = cache(lambda: self._evaluator(scorer, points))
        if scorer or points:
            evaluator()  # A wrong scorer or a mistyped keyword is refused, even if none is needed.
        kind = Forecaster if self.columns.timing else Predictor
        return kind(self.curves, self.dataset, evaluator, band, level, refit, jobs, self.reading.where)

    def _gallery(self, look: Look, groups: Sequence[Any] | None = None) -> "Gallery":
        from wheeler.reports.figures.gallery import gallery

        found = self._findings
        is_contested = found is not None and found.winner is None
        laws = self.curves if not is_contested and self.expression else []
        return gallery(laws, found, look, None if groups is None else self._find(groups))

    def _require_law(self) -> None:
        form_of(self.fitted, self.columns)
        if self.curves[0].scoring.output == "bound" and not self.curves[0].bind:
            raise InputError(
                "The scorer's bind() makes this law's curves, and a run's folder holds no code. "
                "To draw them, fit the law with that scorer."
            )

    def report(
        self,
        out: Place | None = None,
        *,
        figures: Place | None = None,
        preface: "WriteUp | None" = None,
        **look: Any,
    ) -> Path:
        """Write one self-contained HTML page, and return its path. See `plot` for the figures' options.

        Args:
            out: By default report.html, in the run's folder if there is one.
            figures: A folder in which to save each figure too, as PNG, SVG and PDF.
            preface: A comparison that this fit won, whose sections and figures go first.
        """
        from wheeler.reports.page import write_page

        path = Path(out) if out else self._folder / "report.html"
        sections = [*(preface.sections() if preface else ()), *self.sections()]
        drawings = (preface or self)._gallery(Look.of(**look))
        return write_page(path, self.dataset, drawings, self._findings, sections, self._settings(), figures)

    def to_latex(self) -> str:
        """The equation, and the table of constants."""

        return to_latex(self.fitted, self.columns, self.held_out)

    def to_python(self) -> str:
        """The source of a module with `predict(inputs..., group)`, which runs without Wheeler."""

        if self.fitted.sides:
            return system_to_python(self.curves[0])
        return to_python([self.fitted, self.held_out] if self.held_out else [self.fitted], self.columns)

    def to_sympy(self, group: Any = None) -> Any:
        """The form as a SymPy expression, or with a group's label, that group's curve."""

        form = form_of(self.fitted, self.columns)
        expression = system_to_sympy(form) if isinstance(form, System) else to_sympy(form)
        if group is None:
            return expression
        curves, place = self._fit_of(group)
        theta = dict(zip(self.fitted.constants, curves.fitted.theta[place], strict=True))
        return expression.subs({s: theta[s.name] for s in expression.free_symbols if s.name in theta})

    def _table(self) -> "pa.Table":
        from wheeler.reports.tidy import constants_table

        return constants_table(self.fitted, self.columns, self.held_out)

    def _fit_of(self, label: Any) -> tuple[Curves, int]:
        """The fit that has this group, which may be a held-out one, and the group's position in it."""
        if self.held_out and str(label) in self.held_out.labels:
            return self.curves[1], self.held_out.labels.index(str(label))
        return self.curves[0], self._find([label])[0]

    def _find(self, labels: Sequence[Any]) -> list[int]:
        places = positions(self.fitted.labels)
        for label in map(str, labels if len(labels) else [""]):
            if self.held_out and label in self.held_out.labels:
                raise InputError(f"The group {label!r} was held out. The figure 'held-out' has such groups.")
            if label not in places:
                raise InputError(f"There is no group {label!r}. {suggestion(label, places)}")
        return [places[str(label)] for label in labels]


@dataclass(frozen=True, repr=False, eq=False)
class FitResult(Result):
    """One known form, fitted to every group."""

    submission: Submission
    dataset: Dataset
    evaluator: "Evaluator"
    bounds: Bounds = field(default_factory=dict)
    require: tuple[Requirement, ...] = ()
    data_options: DataOptions = field(default_factory=DataOptions)

    @property
    def reading(self) -> DataOptions:
        return self.data_options

    @property
    def fitted(self) -> Submission:
        return self.submission

    @property
    def columns(self) -> Schema:
        return self.dataset.schema

    def sections(self, most: int = outline.MOST_GROUPS) -> list[Section]:
        return outline.fit_sections(self.submission, self.columns, most)

    def to_dict(self) -> dict[str, Any]:
        return self.submission.to_dict()

    def _curves_of(self, fitted: Submission, basis: Curves | None) -> Curves:
        curves = super()._curves_of(fitted, basis)
        return replace(curves, bounds=self.bounds, require=self.require, bind=self.evaluator.scorer.bind)

    def _evaluator(self, scorer: Any, points: dict[str, Any]) -> "Evaluator":
        from wheeler.api.objective import build_evaluator

        return build_evaluator(self.dataset, scorer, **points) if scorer or points else self.evaluator

    def _settings(self) -> dict[str, Any]:
        from importlib.metadata import version

        return {
            **reading_settings(self.reading),
            "scorer": self.evaluator.scorer.name,
            **bounds_setting(self.bounds),
            "require": [each.text for each in self.require],
            "notes": " ".join(self.submission.notes),
            "versions": f"wheeler {version('wheeler-sr')}",
        }


def reading_settings(options: DataOptions) -> dict[str, Any]:
    return {name: getattr(options, name) or None for name in ("sheet", "wide", "where", "missing")}


def bounds_setting(bounds: Bounds) -> dict[str, list[str]]:
    return {"bounds": [f"{name} from {low:g} to {high:g}" for name, (low, high) in bounds.items()]}
