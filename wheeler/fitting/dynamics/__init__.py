"""The second back end: residuals and normal equations from the trajectories of differential equations.

`flow.py` integrates systems, with the kernel of `integrator.py`, and `shooting.py` finds their constants.
"""
