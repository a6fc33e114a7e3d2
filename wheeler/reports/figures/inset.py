"""A figure as a page holds it: whole, and for a narrow screen cut into its panels."""

import io
import re
from dataclasses import dataclass
from typing import Any

import numpy as np
from markupsafe import Markup
from matplotlib.backend_bases import FigureCanvasBase
from matplotlib.backends.backend_mixed import MixedModeRenderer
from matplotlib.backends.backend_svg import FigureCanvasSVG, RendererSVG

from wheeler.reports.figures.sheet import UNDATED, Plate, Sheet
from wheeler.reports.figures.style import styled

_POINTS = 72  # To the inch. They are the units of Matplotlib's SVG.
_RASTER = 150  # Dots to the inch, for what is drawn as a picture, such as a colour bar.
_NARROW = 4.8  # Inches. Up to this width, a whole figure is legible on a phone.


@dataclass(frozen=True)
class Tile:
    """A window on one part of the figure's SVG, which is thus drawn only once."""

    id: str
    box: tuple[float, ...]  # Left, top, width and height, in points.


@dataclass(frozen=True)
class Inset:
    """A figure as inline SVG, with the tiles that a phone shows in its place."""

    svg: Markup
    caption: str
    width: float  # In points.
    tiles: list[Tile]
    axis_names: list[str]  # Those that all panels share, and that no tile shows.

    @classmethod
    def of(cls, name: str, plate: Plate) -> "Inset":
        """Draw the figure. This fixes its layout, which any files of it then reuse."""
        figure = plate.figure
        is_cut = figure.get_figwidth() > _NARROW and len(figure.separable) > 1
        keys = [*(each for each in figure.axes if each not in figure.separable), *figure.legends]
        for place, part in enumerate([*figure.separable, *keys]):
            part.set_gid(f"{name}-{place}")
        with styled():
            figure.find_fonts()
            canvas = _Canvas(figure)
            figure.draw(canvas.get_renderer())
            figure.set_layout_engine(None)
            tiles = _tiles(figure, keys) if is_cut else []
            document = canvas.finish()
        # Matplotlib's style sheet would apply to the whole page, so the page has its rule instead.
        svg = re.sub("<style .*?</style>", "", document[document.index("<svg") :], count=1)
        names = {"Across": figure.get_supxlabel(), "Up": figure.get_supylabel()}
        shared = [
            f"{way}: {' '.join(text.splitlines())}".replace(r"\$", "$") for way, text in names.items() if text
        ]
        return cls(Markup(svg), plate.caption, _POINTS * figure.get_figwidth(), tiles, shared)


class _Canvas(FigureCanvasSVG):
    """One renderer for the layout, the drawing and the tiles. Each new one would measure all text again."""

    def __init__(self, figure: Sheet):
        super().__init__(figure)
        figure.dpi, self._file, (width, height) = _POINTS, io.StringIO(), figure.get_size_inches()
        vectors = RendererSVG(
            width * _POINTS, height * _POINTS, self._file, image_dpi=_RASTER, metadata=UNDATED["svg"]
        )
        self._renderer = MixedModeRenderer(figure, width, height, _RASTER, vectors)

    def get_renderer(self) -> Any:
        return self._renderer

    def finish(self) -> str:
        self.get_renderer().finalize()
        FigureCanvasBase(self.figure)  # Any file of the figure gets a renderer of its own.
        return self._file.getvalue()


def _tiles(figure: Sheet, keys: list[Any]) -> list[Tile]:
    """A window on each panel and key. All panels get the same margins, so that they line up."""
    panels: list[Any] = figure.separable
    frames = np.array([panel.bbox.extents for panel in panels])
    margins = np.array([panel.get_tightbbox(bbox_extra_artists=[]).extents for panel in panels]) - frames
    boxes = [*(frames + np.r_[margins[:, :2].min(axis=0), margins[:, 2:].max(axis=0)])]
    boxes += [key.get_tightbbox().extents for key in keys]
    tiles = []
    for part, box in zip([*panels, *keys], boxes, strict=True):
        left, bottom, right, top = box + np.array([-2, -2, 2, 2])
        window = left, figure.bbox.height - top, right - left, top - bottom
        tiles.append(Tile(part.get_gid(), tuple(round(float(each), 1) for each in window)))
    return tiles
