"""A figure as a page holds it: whole, and for a narrow screen cut into its panels."""

import re
from dataclasses import dataclass

import numpy as np
from markupsafe import Markup

from wheeler.reports.figures.sheet import Plate, Sheet
from wheeler.reports.figures.style import styled

_POINTS = 72  # To the inch. They are the units of Matplotlib's SVG.
_NARROW = 4.8  # Inches. Up to this width, a whole figure is legible on a phone.


@dataclass(frozen=True)
class Tile:
    """A window on one part of the figure's SVG, which is thus drawn only once."""

    id: str
    box: tuple[float, ...]  # Left, top, width and height, in points.


@dataclass(frozen=True)
class Inset:
    svg: Markup
    caption: str
    width: float  # In points.
    tiles: list[Tile]
    axis_names: list[str]  # Those that all panels share, and that no tile shows.

    @classmethod
    def of(cls, name: str, plate: Plate) -> "Inset":
        """This fixes the figure's layout, which files of it then reuse."""
        figure, tiles = plate.figure, []
        with styled():
            figure.find_fonts()
            if engine := figure.get_layout_engine():
                engine.execute(figure)
                figure.set_layout_engine(None)
            if figure.get_figwidth() > _NARROW and len(figure.separable) > 1:
                tiles = _tiles(name, figure)
        document = figure.render("svg").decode()
        # Matplotlib's style sheet would apply to the whole page, so the page has its rule instead.
        svg = re.sub("<style .*?</style>", "", document[document.index("<svg") :], count=1)
        names = {"Across": figure.get_supxlabel(), "Up": figure.get_supylabel()}
        shared = [
            f"{way}: {' '.join(text.splitlines())}".replace(r"\$", "$") for way, text in names.items() if text
        ]
        return cls(Markup(svg), plate.caption, _POINTS * figure.get_figwidth(), tiles, shared)


def _tiles(name: str, figure: Sheet) -> list[Tile]:
    """Every panel gets the margins of the one that needs most, so that they line up."""
    panels = figure.separable
    keys = [*(each for each in figure.axes if each not in panels), *figure.legends]
    frames = np.array([panel.bbox.extents for panel in panels])
    margins = np.array([panel.get_tightbbox().extents for panel in panels]) - frames  # type: ignore[union-attr]
    boxes = [*(frames + np.r_[margins[:, :2].min(axis=0), margins[:, 2:].max(axis=0)])]
    boxes += [key.get_tightbbox().extents for key in keys]  # type: ignore[union-attr]
    tiles = []
    for place, (part, box) in enumerate(zip([*panels, *keys], boxes, strict=True)):
        left, bottom, right, top = box * _POINTS / figure.dpi + (-2, -2, 2, 2)
        part.set_gid(id := f"{name}-{place}")
        window = left, _POINTS * figure.get_figheight() - top, right - left, top - bottom
        tiles.append(Tile(id, tuple(round(float(each), 1) for each in window)))
    return tiles
