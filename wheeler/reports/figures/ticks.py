"""The numbers along an axis: as many as there is room for, and written as a paper would have them."""

import math
import re
from collections.abc import Iterable
from typing import Any

from matplotlib.axis import Axis
from matplotlib.ticker import Formatter, Locator, MaxNLocator, NullFormatter, ScalarFormatter

_MOST_TICKS = 7
_DIGIT = 5.4  # Points along the axis that each character of a label needs.


def mark_linear(axis: Axis) -> None:
    axis.set_major_locator(_RoundNumbers(steps=[1, 2, 5, 10]))
    axis.set_major_formatter(_Scaled())


def mark_log(axis: Axis, zero: float | None = None, start: float = 0.0) -> None:
    """Ticks for a logarithmic axis from `start` on, and the label 0 at the place `zero`."""
    axis.set_major_locator(_Decades(zero, start))
    axis.set_major_formatter(_Powers(zero))
    axis.set_minor_locator(_WithinDecades(None, start))
    axis.set_minor_formatter(NullFormatter())


def _length(axis: Any) -> float:
    """An axis's length in points."""
    box = axis.axes.bbox
    return float(72 * (box.width if axis.axis_name == "x" else box.height) / axis.figure.dpi)


class _RoundNumbers(MaxNLocator):
    """Ticks at round numbers: as many as there is room for, given how long their labels are."""

    def tick_values(self, vmin: float, vmax: float) -> Any:
        length, (low, high) = _length(self.axis), sorted((vmin, vmax))
        for bins in range(min(max(int(length / 17), 4), _MOST_TICKS), 1, -1):
            self.set_params(nbins=bins)
            ticks = super().tick_values(vmin, vmax)
            labels = [
                f"{tick:.10g}" if abs(tick) < 1e5 else f"{tick:.10e}" for tick in ticks if low <= tick <= high
            ]
            longest = max((len(re.sub("0*e", "e", label)) for label in labels), default=0)
            needed = _DIGIT * (longest + 1) if self.axis.axis_name == "x" else 14  # type: ignore[union-attr]
            if needed * (high - low) <= length * (ticks[1] - ticks[0]):
                break
        return ticks


class _Decades(Locator):
    """Powers of ten, as many as there is room for; in a short range, round numbers between them too."""

    def __init__(self, zero: float | None, start: float):
        self.zero, self.start = zero, start

    def _view(self) -> tuple[float, float, float]:
        """The ends of the marked part, and the points that a decade takes."""
        assert self.axis
        low, high = sorted(self.axis.get_view_interval())
        return max(low, self.start), high, _length(self.axis) / (math.log10(high) - math.log10(low))

    def _multiples(self, factors: Iterable[int], stride: int = 1) -> list[float]:
        low, high, _ = self._view()
        powers = range(math.floor(math.log10(low)), math.floor(math.log10(high)) + 1)
        ticks = (float(f"{factor}e{power}") for factor in factors for power in powers if power % stride == 0)
        return sorted(tick for tick in ticks if low <= tick <= high)

    def __call__(self) -> list[float]:
        low, high, decade = self._view()
        ticks = self._multiples([1], math.ceil((21 if low > 1e-11 and high < 1e11 else 30) / decade))
        if len(ticks) < 2 + (low >= 1e-3 and high <= 1e4) and decade > 45:
            ticks = self._multiples([1, 2, 5] if decade > 120 else [1, 3])
        if len(ticks) < 2 and high < 10 * low:
            ticks = [tick for tick in MaxNLocator(3).tick_values(low, high) if low <= tick <= high]
        return [self.zero, *ticks] if self.zero else ticks

    def nonsingular(self, v0: float, v1: float) -> tuple[float, float]:
        return (v0, v1) if 0 < v0 < v1 < math.inf else (v1 / 3, v1 * 3) if 0 < v1 < math.inf else (1, 10)


class _WithinDecades(_Decades):
    """The unlabelled ticks by which a reader knows a logarithmic axis. Small panels have no room for them."""

    def __call__(self) -> list[float]:
        return self._multiples(range(2, 10)) if self._view()[2] > 30 and _length(self.axis) > 140 else []


class _Powers(Formatter):
    """Plain numbers while all are short, and else powers of ten."""

    def __init__(self, zero: float | None):
        self.zero, self.is_plain = zero, True

    def set_locs(self, locs: list[float]) -> None:
        low, high = (1e-3, 1e4) if _length(self.axis) > 30 * len(locs) else (1e-2, 1e3)
        self.is_plain = all(low <= tick <= high for tick in locs if tick != self.zero)

    def __call__(self, x: float, pos: int | None = None) -> str:
        if x == self.zero or self.is_plain:
            return "0" if x == self.zero else f"{x:g}"
        return _scientific(x)


class _Scaled(ScalarFormatter):
    """Each tick has its own power of ten, since one in a corner is overlooked, and collides with titles."""

    def __call__(self, x: float, pos: int | None = None) -> str:
        text = super().__call__(x, pos)
        if not (text and super().get_offset()):
            return text
        return _scientific(x) if re.search("[1-9]", text) else "0"

    def get_offset(self) -> str:
        return ""


def _scientific(x: float) -> str:
    digits, exponent = f"{x:.11e}".split("e")
    factor = {1: "", -1: "-"}.get(float(digits), f"{float(digits):.12g}{{\\times}}")  # type: ignore[call-overload]
    return rf"$\mathdefault{{{factor}10^{{{int(exponent)}}}}}$"
