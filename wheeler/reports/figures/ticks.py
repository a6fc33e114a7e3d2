"""The numbers along an axis: as many as there is room for, and written as a paper would have them."""

import math
import re

from matplotlib.axis import Axis
from matplotlib.ticker import Formatter, Locator, LogLocator, MaxNLocator, NullLocator, ScalarFormatter


def mark_linear(axis: Axis) -> None:
    axis.set_major_locator(MaxNLocator(5 if axis.axis_name == "y" else 4, steps=[1, 2, 5, 10]))  # type: ignore[attr-defined]
    axis.set_major_formatter(_Scaled())


def mark_log(axis: Axis, zero: float | None = None, start: float = 0.0) -> None:
    """Ticks for a logarithmic axis from `start` on, and the label 0 at the place `zero`."""
    axis.set_major_locator(_RoundNumbers(zero, start))
    axis.set_major_formatter(_Powers(zero))
    axis.set_minor_locator(NullLocator())


class _RoundNumbers(Locator):
    """Powers of ten, as many as there is room for; in a short range, the round numbers between them too."""

    def __init__(self, zero: float | None, start: float):
        self.zero, self.start = zero, start

    def __call__(self) -> list[float]:
        assert self.axis
        low, high = sorted(self.axis.get_view_interval())
        low, room = max(low, self.start), max(self.axis.get_tick_space(), 3)  # type: ignore[attr-defined]
        powers = range(math.ceil(math.log10(low)), math.floor(math.log10(high)) + 1)
        if len(powers) > 1:
            stride = math.ceil(len(powers) / room)
            ticks = [10.0**power for power in powers if power % stride == 0]
        else:
            finer = LogLocator(subs=(1, 2, 5), numticks=9) if high > 5 * low else MaxNLocator(3)
            ticks = [tick for tick in finer.tick_values(low, high) if low <= tick <= high]
        return [self.zero, *ticks] if self.zero else ticks

    def nonsingular(self, v0: float, v1: float) -> tuple[float, float]:
        return (v0, v1) if 0 < v0 < v1 < math.inf else (v1 / 3, v1 * 3) if 0 < v1 < math.inf else (1, 10)


class _Powers(Formatter):
    """Plain numbers while all are short, and else powers of ten."""

    def __init__(self, zero: float | None):
        self.zero, self.is_plain = zero, True

    def set_locs(self, locs: list[float]) -> None:
        self.is_plain = all(1e-3 <= tick <= 1e4 for tick in locs if tick != self.zero)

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
