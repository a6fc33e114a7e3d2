"""An LLM-SR specification, as read from its text. Nothing here runs it."""

import ast
import hashlib
import os
from dataclasses import dataclass
from pathlib import Path
from typing import Self

from wheeler.errors import InputError
from wheeler.forms.parser import MAX_CONSTANTS
from wheeler.llm.question import PARAMS

MAX_BYTES = 200_000


@dataclass(frozen=True)
class SpecFile:
    """Python source with two marked functions: the first `equation`, and the `evaluate` that scores it."""

    name: str  # The file's.
    module: ast.Module
    equation: ast.FunctionDef
    evaluate: ast.FunctionDef

    @classmethod
    def read(cls, path: str | os.PathLike[str]) -> Self:
        try:
            with Path(path).expanduser().open(encoding="utf-8-sig") as file:
                text = file.read(MAX_BYTES + 1)
            if len(text) > MAX_BYTES:
                raise InputError(f"{path} is longer than the limit of {MAX_BYTES:,} characters.")
            module = ast.parse(text)
        except OSError as error:
            raise InputError(f"Cannot read the specification {path}: {error.strerror}.") from None
        except (SyntaxError, UnicodeError, RecursionError, MemoryError) as error:
            raise InputError(f"{path} is not Python, as a specification must be: {error}.") from None
        functions = (_decorated(module, decorator, path) for decorator in ("equation.evolve", "evaluate.run"))
        spec = cls(Path(path).name, module, *functions)
        if not spec.arguments:
            raise InputError(f"In {path}, {spec.equation.name}() must take the inputs, and then params.")
        if not (isinstance(spec.max_constants, int) and 1 <= spec.max_constants <= MAX_CONSTANTS):
            raise InputError(f"In {path}, MAX_NPARAMS must be a whole number from 1 to {MAX_CONSTANTS}.")
        return spec

    @property
    def arguments(self) -> tuple[str, ...]:
        return tuple(argument.arg for argument in self.equation.args.args[:-1])

    @property
    def numbers(self) -> dict[str, float]:
        """The names that the module sets to a number."""
        found = {}
        for statement in self.module.body:
            match statement:
                case ast.Assign([ast.Name(name)], value) | ast.AnnAssign(ast.Name(name), _, value):
                    match value:
                        case ast.Constant(int() | float() as number):
                            found[name] = number
                        case ast.UnaryOp(ast.USub(), ast.Constant(int() | float() as number)):
                            found[name] = -number
                        case _ if name == "MAX_NPARAMS":
                            found[name] = 0
        return found

    @property
    def max_constants(self) -> int:
        return self.numbers.get("MAX_NPARAMS", PARAMS)  # type: ignore[return-value]

    @property
    def helpers(self) -> dict[str, ast.FunctionDef]:
        others = (each for each in self.module.body if each not in (self.equation, self.evaluate))
        return {each.name: each for each in others if isinstance(each, ast.FunctionDef)}

    @property
    def uses_torch(self) -> bool:
        imports = (node for node in ast.walk(self.module) if isinstance(node, ast.Import | ast.ImportFrom))
        return any("torch" in ast.unparse(node) for node in imports)

    @property
    def scoring(self) -> ast.Module:
        """The module without its equation, which each form replaces."""
        return ast.Module([statement for statement in self.module.body if statement is not self.equation], [])

    @property
    def fingerprint(self) -> str:
        """A hash of what decides the scores. The description and the first equation may change in a run."""
        statements = self.scoring.body[ast.get_docstring(self.module) is not None :]
        return hashlib.sha256("\n".join(map(ast.unparse, statements)).encode()).hexdigest()


def _decorated(module: ast.Module, decorator: str, path: object) -> ast.FunctionDef:
    """The one function so marked. The mark is taken off, since nothing defines it."""
    functions = [each for each in module.body if isinstance(each, ast.FunctionDef)]
    found = [function for function in functions if decorator in map(ast.unparse, function.decorator_list)]
    if len(found) != 1:
        raise InputError(f"{path} must have one function marked @{decorator}, and has {len(found)}.")
    found[0].decorator_list = [each for each in found[0].decorator_list if ast.unparse(each) != decorator]
    return found[0]
