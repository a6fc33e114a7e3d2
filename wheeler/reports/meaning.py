"""What a law's value is, where its scorer does not take it for the target."""

from wheeler.data.names import first_free
from wheeler.data.schema import Schema
from wheeler.runs.submission import Entry, Scoring


def left_side(entry: Entry, columns: Schema) -> str:
    """The name before the equals sign."""
    scoring = entry.scoring or Scoring()
    name = {"rate": "rate", "bound": "f", "target": "shape" * bool(scoring.ignored)}[scoring.output]
    return first_free(name, "{}_{}", {*columns.inputs, *entry.constants}) if name else columns.target_symbol


def meaning(entry: Entry, columns: Schema) -> list[str]:
    scoring, name, target = entry.scoring or Scoring(), left_side(entry, columns), columns.target_symbol
    if scoring.output == "rate":
        return [f"{name} is in spikes per unit of time. The cell is silent where it is below zero."]
    if scoring.output == "bound":
        return [
            f"{name} is not {target}: the scorer's bind() makes its prediction from it. "
            "So predictions and curves need the scorer, which a run's folder does not hold."
        ]
    if scoring.ignored:
        return [
            f"The scorer ignores each group's {scoring.ignored}, so this is only the shape of {target}. "
            f"Predictions and figures take the {scoring.ignored} from least squares."
        ]
    return []
