#!/usr/bin/env python3
# ruff: noqa: E501
"""A second set of hard forms for blind.py's question: several features, several inputs, and odd units."""

import sys

from blind import worst
from laws import Law

PEAK = "{}*exp(-((x - {})/{})**2)"
UNIX = 1.7e9

# fmt: off
MORE = {
    "chirp": Law("a*sin(b*x + c*x**2 + d)", {"x": (0, 10)}, {"a": (1, 3), "b": (1, 8), "c": (0.1, 1), "d": (0, 6)}, 40, 400, 0.1),
    "two_peaks": Law(" + ".join([PEAK.format(*"abc"), PEAK.format(*"dfg"), "h"]), {"x": (0, 100)}, {"a": (1, 3), "b": (5, 45), "c": (0.7, 3), "d": (0.5, 3), "f": (55, 95), "g": (0.7, 3), "h": (0, 1)}, 200, 300, 0.05),
    "three_peaks": Law(" + ".join(PEAK.format(*names) for names in ("abc", "dfg", "hkm")), {"x": (400, 700)}, {"a": (1, 3), "b": (410, 490), "c": (2, 9), "d": (0.3, 3), "f": (500, 590), "g": (2, 9), "h": (1, 3), "k": (600, 690), "m": (2, 9)}, 60, 400, 0.05),
    "ringing": Law("a*exp(-b*x)*sin(c*x + d) + f", {"x": (0, 1e-3)}, {"a": (1, 3), "b": (1e3, 8e3), "c": (1e5, 1.2e6), "d": (0, 6), "f": (-1, 1)}, 50, 1000, 0.1),
    "two_corners": Law("a + b*x + c*maximum(x - d, 0) + f*maximum(x - g, 0)", {"x": (0, 100)}, {"a": (0, 5), "b": (-1, 1), "c": (1, 3), "d": (10, 45), "f": (-4, -1), "g": (55, 90)}, 300, 60, 0.03),
    "broken_line": Law("where(x < a, b + c*x, d + f*x)", {"x": (0, 10)}, {"a": (1, 9), "b": (0, 2), "c": (-1, 1), "d": (3, 6), "f": (-1, 1)}, 200, 100, 0.05),
    "pulse": Law("a*(x > b)*(x < c) + d", {"x": (0, 1)}, {"a": (1, 3), "b": (0.1, 0.45), "c": (0.5, 0.9), "d": (0, 1)}, 100, 300, 0.1),
    "long_step": Law("a + b*(x > c)", {"x": (UNIX, UNIX + 1e6)}, {"a": (0, 1), "b": (1, 3), "c": (UNIX + 1e5, UNIX + 9e5)}, 8, 20_000, 0.1),
    "lorentzian": Law("a/(1 + ((x - b)/c)**2) + d + f*x", {"x": (2.8e9, 2.9e9)}, {"a": (-3, -1), "b": (2.81e9, 2.89e9), "c": (1e5, 1e6), "d": (9, 11), "f": (1e-9, 2e-9)}, 100, 1000, 0.1),
    "two_lorentzians": Law("a*c**2/((x - b)**2 + c**2) + d*g**2/((x - f)**2 + g**2)", {"x": (0, 1e-6)}, {"a": (1, 3), "b": (5e-8, 4.5e-7), "c": (3e-9, 2e-8), "d": (1, 3), "f": (5.5e-7, 9.5e-7), "g": (3e-9, 2e-8)}, 60, 500, 0.05),
    "spot": Law("a*exp(-((x - b)**2 + (z - c)**2)/(2*d**2)) + f", {"x": (0, 64), "z": (0, 64)}, {"a": (1, 3), "b": (5, 59), "c": (5, 59), "d": (1.2, 3), "f": (0, 1)}, 50, 2000, 0.2),
    "plane_wave": Law("a*sin(b*x + c*z + d)", {"x": (0, 10), "z": (0, 5)}, {"a": (1, 3), "b": (1, 8), "c": (-10, 10), "d": (0, 6)}, 60, 200, 0.1),
    "tide": Law("a + b*sin(2*pi*x/c + d)", {"x": (UNIX, UNIX + 2.6e6)}, {"a": (0, 1), "b": (1, 2), "c": (2e4, 1e5), "d": (0, 6)}, 30, 500, 0.1),
    "sparse_star": Law("a + b*sin(2*pi*(x - c)/d)", {"x": (0, 1000)}, {"a": (14, 16), "b": (0.2, 0.5), "c": (0, 1), "d": (0.5, 5)}, 20, 80, 0.15),
    "faint_tone": Law("a*sin(b*x + c) + d*sin(f*x + g)", {"x": (0, 100)}, {"a": (2, 3), "b": (0.2, 1), "c": (0, 6), "d": (0.1, 0.2), "f": (10, 40), "g": (0, 6)}, 10, 2000, 0.05),
    "sharp_switch": Law("a + b/(1 + exp(-(x - c)/d)) + f*x", {"x": (1990, 2020)}, {"a": (0, 1), "b": (1, 3), "c": (1992, 2018), "d": (0.05, 0.5), "f": (-0.1, 0.1)}, 500, 120, 0.05),
    "two_poles": Law("a/(x - b) + c/(x - d)", {"x": (0, 10)}, {"a": (1, 3), "b": (1, 4), "c": (1, 3), "d": (6, 9)}, 40, 80, 0.002),
}
# fmt: on

if __name__ == "__main__":
    print(f"worst: {worst({name: MORE[name] for name in sys.argv[1:] or MORE}):.1%}")
