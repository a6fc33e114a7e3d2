"""What an LLM-SR specification means for a search."""

import ast
import contextlib
import logging
from collections.abc import Sequence

from wheeler.data import Dataset, Table
from wheeler.errors import InputError
from wheeler.evaluation.faults import describe
from wheeler.evaluation.scorer import Scorer
from wheeler.forms import AnyForm
from wheeler.llm.question import Question
from wheeler.llm.reading import Reader
from wheeler.llm.tidying import tidied
from wheeler.llm.vocabulary import Refusal
from wheeler.llmsr.plain_loss import is_plain_mse
from wheeler.llmsr.scorer import SpecScore
from wheeler.llmsr.spec_file import SpecFile
from wheeler.runs.options import Statement

log = logging.getLogger("wheeler")


class Specification(SpecFile):
    """Gives a search its inputs, its scorer, its first form, and the words of its prompts."""

    def inputs_in(self, table: Table, target: str | None, sigma: str | None) -> list[str] | None:
        """All columns but the target, if the equation takes so many. One may be grouped by as well."""
        set_aside = (*table.default_group_by, sigma and table.find(sigma))
        columns = [name for name in table.columns if name not in set_aside]
        inputs = columns[:-1] if target is None else [name for name in columns if name != table.find(target)]
        if len(inputs) != len(self.arguments) or not all(table.cells[name].numeric for name in inputs):
            return None
        log.info("Inputs: %s (by position).", ", ".join(map("{} as {}".format, inputs, self.arguments)))
        return inputs

    def check_inputs(self, inputs: Sequence[str]) -> None:
        if len(inputs) != len(self.arguments):
            raise InputError(
                f"{self.name} has the inputs {', '.join(self.arguments)}, "
                f"and the data has {', '.join(inputs)}. Name a column for each, in order, with --inputs."
            )

    def scorer(self, optimizer: object, is_overruled: bool) -> Scorer | str | None:
        """What `evaluate` stands for, unless the user has given a scorer."""
        name, score = f"{self.evaluate.name}() in {self.name}", SpecScore(self)
        if is_overruled:
            log.warning("%s is not used, since a scorer is given.", name)
            return None
        try:
            is_plain = is_plain_mse(score)
        except ImportError as error:
            raise InputError(f"{describe(error)}. Install what the specification imports.") from None
        except (Exception, SystemExit):
            is_plain = False  # If it fails on the real data too, the error is shown then.
        if is_plain:
            fitter = "the fast engine" if optimizer in (None, "auto", "lm") else "the given optimizer"
            log.info("%s is plain mean squared error, so %s takes over.", name, fitter)
            return "mse"
        if optimizer is not None:
            raise InputError(f"{name} fits the constants itself. Leave out --optimizer, or add --scorer mse.")
        log.info("%s may be more than plain mean squared error, so it runs as written, more slowly.", name)
        return Scorer(self.name, self.fingerprint, "unknown", score=score)

    def statement(self, addition: str) -> Statement:
        """The problem for prompts: the module's docstring, the equation's, and then the user's `addition`."""
        parts = [ast.get_docstring(self.module), ast.get_docstring(self.equation), addition]
        statement = Statement(spec=self.name, arguments=self.arguments, max_constants=self.max_constants)
        return statement.described("\n\n".join(filter(None, parts)))

    def first_forms(self, dataset: Dataset, statement: Statement) -> list[AnyForm]:
        """The specification's own equation, unless it breaks the rules that a model's is held to."""
        with contextlib.closing(Reader(Question(dataset, statement))) as reader:
            try:
                if not any(isinstance(node, ast.Return) for node in ast.walk(self.equation)):
                    raise Refusal("it returns nothing")
                return [reader.form(tidied(self.equation, self.arguments, self.helpers, self.numbers))]
            except Refusal as refusal:
                log.warning("The first equation of %s is left out: %s.", self.name, refusal)
                return []
