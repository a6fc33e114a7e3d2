"""The second back end: residuals and normal equations from the trajectories of differential equations.

`flow.py` integrates a system, through `runs.py` and the kernel in `integrator.py`. `shooting.py` finds its
constants, by descents on `loss.py` from the starts that `survey.py` draws.
"""
