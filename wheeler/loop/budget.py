"""The time and the forms that a search may spend."""

import math
import time

from wheeler import tuning
from wheeler.loop.plan import Plan
from wheeler.loop.recorder import Recorder


class Budget:
    """Times are by time.time(), and infinite in a search that must repeat itself."""

    def __init__(self, plan: Plan, recorder: Recorder):
        self._seconds, self.forms, self._recorder = plan.seconds, plan.max_forms, recorder
        self.began = math.inf

    def begin(self) -> None:
        self.began = time.time()

    @property
    def is_finite(self) -> bool:
        return min(self._seconds, self.forms) < math.inf

    @property
    def counts_forms(self) -> bool:
        return self.forms < math.inf

    @property
    def deadline(self) -> float:
        return self.began + self._seconds

    @property
    def end_of_searching(self) -> float:
        return self.began + self._seconds_of_searching

    @property
    def _seconds_of_searching(self) -> float:
        """That leaves some for the finalists."""
        return self._seconds - min(tuning.FINALISTS_TIME * self._seconds, self._recorder.seconds_needed)

    def spent(self, tried: int) -> float:
        """As a share, after so many forms."""
        return max((time.time() - self.began) / self._seconds_of_searching, tried / self.forms)

    def is_nearly_spent(self, promised: int) -> bool:
        """Forms in flight count too, or the budget would be gone before the closing tasks were reached."""
        return self.spent(promised + int(min(tuning.GRAFTED, self.forms / 4))) > tuning.CLOSING
