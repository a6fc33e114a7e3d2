"""The experiment's parameters. They are fixed here so that nobody picks them after seeing results."""

TARGETS = ("2*x + 1", "x**2", "x**2 + 1")
X_MIN, X_MAX, POINTS = 0.5, 2.0, 50
DEPTHS = range(2, 9)
SEEDS = range(10)
LEARNING_RATE = 0.05
ITERATIONS = 2000
SUCCESS_LOSS = 1e-3
LOG_FLOOR = 1e-8  # The only guard. `exp` is left to overflow: NaN and Inf are what is measured.

# Limits on one run and on the exact search, past which either would take many minutes.
MAX_DEPTH = 12
MAX_ITERATIONS = 100_000
MAX_SEED = 2**32 - 1
DEFAULT_LEAVES, MAX_LEAVES = 17, 19
