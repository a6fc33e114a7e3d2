"""What is worked out for a run's winners, once its log has grown."""

from wheeler.evaluation.evaluator import Evaluator
from wheeler.loop.search import Plan
from wheeler.loop.session import Session
from wheeler.runs.folder import Run, Summary
from wheeler.runs.submission import Entry


def refit_winners(
    run: Run, searched: Evaluator, held_out: Evaluator | None, *, seed: int = 0, jobs: int = 1
) -> list[Entry]:
    summary = run.summary or Summary()
    session = Session(searched, held_out, Plan(30, seed=seed), (), (), None, None, jobs)  # type: ignore[arg-type]
    session._check_winners(run, summary)
    run.save_summary(summary)
    return run.log.entries()
