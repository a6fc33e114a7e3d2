"""Users' text in a figure: kept as text, short enough to fit, and in a font that has its letters."""

import os
import re
import textwrap
from collections import Counter
from collections.abc import Iterable, Sequence
from contextlib import suppress
from functools import cache

from matplotlib import font_manager
from matplotlib.text import Text
from rich.cells import cell_len

from wheeler.reports.blocks import printable


def literal(text: str, longest: int = 28, lines: int = 1) -> str:
    """A user's text, shortened to fit, and escaped so that Matplotlib does not typeset it."""
    return distinct([text], longest, lines)[0]


def distinct(texts: Iterable[str], longest: int, lines: int = 1) -> list[str]:
    """Texts shortened to so many lines of `longest` letters, in such a way that they still differ."""
    whole = [printable(text) for text in texts]
    short = [_elided(text, longest * lines) for text in whole]
    for text in [text for text, count in Counter(short).items() if count > 1]:
        alike = [index for index, each in enumerate(short) if each == text]
        common = len(os.path.commonprefix([whole[index] for index in alike]))  # noqa: RUF071 (no paths)
        if len({whole[index] for index in alike}) > 1:
            start = max(common - longest // 4, 0)
            for index in alike:
                short[index] = "…" + _elided(whole[index][start:], longest * lines - 1)
    counts = Counter(dict(zip(whole, short, strict=True)).values())
    short = [text + f" [{place}]" * (counts[text] > 1) for place, text in enumerate(short, 1)]
    return [(_wrapped(text, longest) if lines > 1 else text).replace("$", r"\$") for text in short]


def _letters(text: str, cells: int) -> int:
    """How many of the text's letters fill so many cells. A Chinese one takes two."""
    return max(cells * len(text) // max(cell_len(text), 1), 2)


def _elided(text: str, cells: int) -> str:
    """The text without its middle, if it is too long. Units and serial numbers come at the end."""
    most = _letters(text, cells)
    return text if len(text) <= most else f"{text[: (most - 1) // 2]}…{text[-(most // 2) :]}"


def _wrapped(text: str, cells: int) -> str:
    return text if cell_len(text) <= cells else textwrap.fill(text, _letters(text, cells))


def add_fonts(texts: Sequence[Text]) -> str:
    """Gives each text the installed fonts that its letters need. Returns the letters that none has."""
    lacking = ""
    for text in texts:
        if not text.get_text().isascii():
            own = _letters_in(font_manager.findfont(text.get_fontproperties()))
            needed = {letter: _family_with(letter) for letter in text.get_text() if letter not in own}
            families = [*text.get_fontfamily(), *filter(None, needed.values())]
            text.set_fontfamily(list(dict.fromkeys(families)))
            lacking += "".join(letter for letter, family in needed.items() if not family)
    return "".join(dict.fromkeys(lacking))


@cache
def _letters_in(path: str) -> frozenset[str]:
    try:
        return frozenset([*map(chr, font_manager.get_font(path).get_charmap()), "\n"])
    except (OSError, RuntimeError):  # It has been removed since Matplotlib listed it.
        return frozenset()


@cache
def _family_with(letter: str) -> str | None:
    return next((font.name for font in _installed() if letter in _letters_in(font.fname)), None)


@cache
def _installed() -> list[font_manager.FontEntry]:
    """Plain sans-serif fonts first. Matplotlib lists fonts only once, so later ones are added here."""
    manager = font_manager.fontManager
    for path in set(font_manager.findSystemFonts()) - {font.fname for font in manager.ttflist}:
        with suppress(OSError, RuntimeError):  # It cannot read some, such as those of bitmaps.
            manager.addfont(path)
    # The Last Resort fonts have a box for every letter.
    fonts = [font for font in manager.ttflist if not re.search("Last ?Resort", font.name)]
    fonts = [font for font in fonts if font.style == "normal"]
    return sorted(fonts, key=lambda font: ("Sans" not in font.name, font.weight != 400, font.name))
