"""Nonlinear mixed-effects fits: the groups' constants, and the population from which they are drawn.

`search.py` is the way in. It finds starts (`starts.py`) and scales (`scales.py`) for the iteration of
`cohort.py`, each round of which solves a linear model (`mixed.py`).
"""
