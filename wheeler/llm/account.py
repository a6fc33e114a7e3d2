"""What was asked of a model and what came of it: totals for the summary, and every call in model.jsonl."""

import logging
from collections import Counter
from typing import get_args

import msgspec

from wheeler.errors import WheelerError
from wheeler.llm.client import Answer
from wheeler.llm.reading import Fate, Reading
from wheeler.runs.folder import Run


class Account:
    """The calls since a search began or was resumed. Each ends in exactly one fate."""

    def __init__(self, run: Run):
        self.run, self.path = run, run.path / "model.jsonl"
        self.fates: Counter[str] = Counter()
        self.reasons: Counter[str] = Counter()
        self.prompt_tokens = self.completion_tokens = 0

    def record(self, prompt: str, answer: Answer, reading: Reading) -> None:
        self.prompt_tokens += answer.prompt_tokens
        self.completion_tokens += answer.completion_tokens
        self.fates[reading.fate] += 1
        self.reasons[reading.reason or "it repeats a form that was tried already"] += 1
        line = {
            "model": self.run.manifest.options.model.model,
            "fate": reading.fate,
            "reason": reading.reason,
            "expression": reading.form and reading.form.expression,
            "prompt_tokens": answer.prompt_tokens,
            "completion_tokens": answer.completion_tokens,
            "prompt": prompt,
            "reply": None if answer.failure else answer.text,
        }
        try:
            with self.path.open("ab") as file:
                file.write(msgspec.json.encode(line) + b"\n")
        except OSError as error:
            raise WheelerError(
                f"Cannot write to {self.path}: {error.strerror}. Fix that, then use --resume."
            ) from None

    def close(self, adjusted: list[str]) -> None:
        """Add the totals to the run's summary, and warn if the model was of no use."""
        with self.run.editing_summary() as summary:
            usage = summary.model or {"calls": 0, "prompt_tokens": 0, "completion_tokens": 0, "fates": {}}
            summary.model = {
                "calls": usage["calls"] + self.fates.total(),
                "prompt_tokens": usage["prompt_tokens"] + self.prompt_tokens,
                "completion_tokens": usage["completion_tokens"] + self.completion_tokens,
                "fates": {fate: usage["fates"].get(fate, 0) + self.fates[fate] for fate in get_args(Fate)},
            }
            if adjusted:
                summary.model["adjusted"] = adjusted
        warn = logging.getLogger("wheeler").warning
        if not self.fates:
            warn("The model added nothing: the search ended before it was asked.")
        elif not self.fates["new"]:
            counts = ", ".join(f"{count} {fate}" for fate, count in self.fates.items())
            reason = self.reasons.most_common(1)[0][0]
            warn(f"The model added nothing ({counts}). Most often: {reason}. Its replies are in {self.path}.")
