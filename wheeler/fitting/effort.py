"""How hard the engine looks for constants."""

import math
import time
from dataclasses import dataclass, replace


@dataclass(frozen=True)
class Effort:
    """Pick one of those below, and set its last five fields with `dataclasses.replace`."""

    draws: float  # Descents from drawn starts, over all groups, per square of the constants searched for.
    patience: float = 1.0  # Scales the steps that the last descent may take.
    exacting: bool = False  # Search on more rows, and finish ill-conditioned fits by SVD.
    hurried: bool = False  # For optimizers other than the engine: a rough fit of many forms is worth more.
    rough: bool = False  # One short descent, on a few rows of each group, with no normal equations.
    forbid_poles: bool = False  # Refuse constants that put a pole among a group's rows.

    keep_branch: bool = False  # Of constants that give the same curve, keep those that the starts lead to.
    seed: int = 0
    jobs: int = 1
    needed: float = -math.inf  # Nats of gain. A population's rough fit gives up if they are out of reach.
    deadline: float = math.inf  # By time.time().

    @property
    def is_full(self) -> bool:
        """Whether to scan for better fits, and to bring all groups to one branch."""
        return self.draws >= 10

    def check_time(self) -> None:
        if time.time() > self.deadline:
            raise TimeoutError


THOROUGH = Effort(40, exacting=True)  # For `fit`.
REFINE = Effort(0, hurried=True)  # From starts that are close already.

# A search's, from dearest to cheapest.
GIVEN = replace(THOROUGH, forbid_poles=True)  # A person's form.
FINALIST = Effort(20, patience=0.5, forbid_poles=True)  # On all of a large table.
TRIAL = Effort(4, patience=0.1, hurried=True, forbid_poles=True)  # With no starts, under a slow scorer.
PROPOSED = Effort(2, patience=0.05, hurried=True, forbid_poles=True)  # From what the screen found.
SETTLE = Effort(0, rough=True, forbid_poles=True)  # The screen's second look: groups lend their constants.
GLANCE = Effort(1, rough=True, forbid_poles=True)  # Its first.
