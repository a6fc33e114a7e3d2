#!/usr/bin/env python3
"""Systems that are not in ODEBench, in units far from 1, under the judge of dynamics.py.

more_systems.py [--noise 0.02] [--time 20] [--seed 0] [--proposers evolve]
"""

import argparse

from dynamics import System, count_found


def system(name, equations, start, end, rows, groups, **constants):
    rates = dict(equation.split("' = ") for equation in equations.split("; "))
    return System(name, rates, constants, [start], end, rows, groups)


SYSTEMS = [
    system("dimer", "m' = 2*b*d - 2*a*m**2; d' = a*m**2 - b*d", [300, 5], 900, 30, 6, a=2e-5, b=2e-3),
    system("inflow", "h' = q - k*sqrt(h)", [0.02], 5000, 40, 5, q=3e-4, k=4e-4),
    system("monod", "X' = m*S*X/(K + S); S' = -q*S*X/(K + S)", [0.1, 20], 18, 40, 6, m=0.35, K=6.0, q=0.8),
    system(
        "holling",
        "N' = r*N - s*N**2 - a*N*P/(h + N); P' = b*N*P/(h + N) - d*P",
        *([400, 12], 200, 80, 5),
        r=0.3,
        s=3e-4,
        a=6.0,
        h=400.0,
        b=0.2,
        d=0.08,
    ),
    system(
        "chain",
        "A' = -a*A; B' = a*A - b*B*C; C' = b*B*C - c*C",
        *([5e-3, 1e-4, 2e-4], 0.2, 50, 6),
        a=30.0,
        b=4e4,
        c=25.0,
    ),
    system(
        "repressor",
        "m' = a/(1 + (p/K)**n) - b*m; p' = c*m - d*p",
        *([1, 50], 120, 60, 6),
        a=4.0,
        K=900.0,
        n=3.0,
        b=0.12,
        c=8.0,
        d=0.05,
    ),
    system("drag", "x' = v; v' = -k*x - c*v*abs(v)", [0.04, 0.01], 1.5, 100, 4, k=250.0, c=12.0),
    system("degrees", "x' = w; w' = -k*sin(0.01745*x) - c*w", [120, 5], 8, 80, 5, k=500.0, c=0.3),
    system("radiation", "T' = q - s*T**4", [1200], 600, 40, 6, q=0.3, s=6e-12),
    system(
        "three-species",
        "u' = a*u - b*u*v; v' = c*u*v - d*v - f*v*w; w' = g*v*w - h*w",
        *([4000, 150, 9], 60, 90, 5),
        a=0.5,
        b=3e-3,
        c=1e-4,
        d=0.2,
        f=0.015,
        g=6e-4,
        h=0.1,
    ),
    system("inhibited", "S' = -V*S/(K + S + S**2/J)", [80], 150, 60, 6, V=2.0, K=8.0, J=25.0),
    system("forced", "T' = a - k*T + b*sin(0.2618*t)", [12], 72, 73, 4, a=3.0, k=0.15, b=1.2),
]

if __name__ == "__main__":
    parser = argparse.ArgumentParser(usage=__doc__)
    for option, default in {"noise": 0.02, "time": 20.0, "seed": 0}.items():
        parser.add_argument(f"--{option}", type=type(default), default=default)
    parser.add_argument("--proposers")
    args = parser.parse_args()
    whole, single = count_found(
        SYSTEMS, args.noise, args.seed, time=args.time, proposers=args.proposers, jobs=1
    )
    print(f"{whole} of {len(SYSTEMS)} systems, {single} of {sum(len(each.rates) for each in SYSTEMS)} rates")
