"""Trees of one operator, eml(x, y) = exp(x) - ln(y).

`family` seeds the search with them, `experiment` trains them by gradient descent, and `exact` finds
the smallest one that equals a target. Only `experiment` and the page need torch.
"""
