"""The look that all figures share."""

import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import matplotlib
import numpy as np

_STYLE_SHEET = Path(__file__).with_name("wheeler.mplstyle")
_STYLE = matplotlib.rc_params_from_file(_STYLE_SHEET, use_default_template=False)
INK, GREY = _STYLE["text.color"], _STYLE["axes.edgecolor"]
PALE, BLUE, RED = "#d5dae0", "#2b6a9f", "#b8432f"
WIDTH, COLUMN = 7.2, 3.5  # In inches: a journal's page, and one of its two columns.


@contextmanager
def styled() -> Iterator[None]:
    with matplotlib.rc_context(_STYLE), warnings.catch_warnings(), np.errstate(all="ignore"):
        warnings.filterwarnings("ignore", "Glyph .* missing")  # `Sheet` says it once, with the remedy.
        yield
