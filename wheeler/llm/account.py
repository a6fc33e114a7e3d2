"""What was asked of a model and what came of it: totals for the summary, and every call in model.jsonl."""

from collections import Counter
from pathlib import Path
from typing import Any, get_args

import msgspec

from wheeler.errors import WheelerError
from wheeler.llm.client import Answer
from wheeler.llm.reading import Fate, Reading

TRANSCRIPT = "model.jsonl"


class Account:
    """Of one sitting. Every call ends in exactly one fate."""

    def __init__(self, folder: Path, model: str):
        self.path, self.model = folder / TRANSCRIPT, model
        self.fates: dict[str, int] = dict.fromkeys(get_args(Fate), 0)
        self.totals = dict.fromkeys(("calls", "prompt_tokens", "completion_tokens"), 0)
        self.reasons: Counter[str] = Counter()

    def record(self, prompt: str, answer: Answer, reading: Reading) -> None:
        tokens = {"prompt_tokens": answer.prompt_tokens, "completion_tokens": answer.completion_tokens}
        for name, count in {"calls": 1, **tokens}.items():
            self.totals[name] += count
        self.fates[reading.fate] += 1
        self.reasons[reading.reason or "it repeats a form that was tried already"] += reading.fate != "new"
        line = {
            "model": self.model,
            "fate": reading.fate,
            "reason": reading.reason,
            "expression": reading.form and reading.form.expression,
            **tokens,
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

    def added_to(self, earlier: dict[str, Any] | None) -> dict[str, Any]:
        """The summary's account, over this sitting and those before."""
        earlier = earlier or {}
        return {**_sums(self.totals, earlier), "fates": _sums(self.fates, earlier.get("fates"))}

    def complaint(self) -> str | None:
        if self.fates["new"]:
            return None
        if not self.totals["calls"]:
            return "The model added nothing: the search ended before it was asked."
        counts = ", ".join(f"{count} {fate}" for fate, count in self.fates.items() if count)
        reason = self.reasons.most_common(1)[0][0]
        return f"The model added nothing ({counts}). Most often: {reason}. Its replies are in {self.path}."


def _sums(own: dict[str, int], earlier: Any) -> dict[str, int]:
    counts = earlier if isinstance(earlier, dict) else {}
    return {name: n + counts[name] if isinstance(counts.get(name), int) else n for name, n in own.items()}
