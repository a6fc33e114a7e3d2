"""Finding the functions in a reply, among prose, fences, reasoning and unfinished lines."""

import ast
import re
import textwrap
import warnings
from collections.abc import Iterator, Sequence

MAX_CHARACTERS = 100_000
MAX_DEPTH = 120
_MOST_FUNCTIONS, _MOST_LINES, _MOST_CUTS, _MOST_STARTS = 24, 400, 12, 40
_LONGEST_FUNCTION = 20_000

_FENCE = re.compile(r"```(?:python3?|py)?|~~~(?:python3?|py)?|</?code>", re.IGNORECASE)
_DEF = re.compile(r"[ \t]*def \w+ *\(")
_RETURN = re.compile(r"[ \t]*return\b")
_NUMBER = re.compile(r"^([A-Za-z]\w*) *= *(-?\d{1,20}(?:\.\d*)?(?:[eE][-+]?\d+)?) *(?:#.*)?$", re.MULTILINE)


def answer_in(reply: str) -> str:
    """The reply without its reasoning, in which drafts come and go."""
    answer = reply.rpartition("</think>")[2].partition("<think>")[0]
    return answer[-MAX_CHARACTERS:].replace("\r\n", "\n").expandtabs(4)


def functions_in(text: str, arguments: Sequence[str]) -> list[ast.FunctionDef]:
    """Every function that returns something, in order. A bare body becomes `equation(*arguments, params)`."""
    header = f"def equation({', '.join([*arguments, 'params'])}):"
    found: list[ast.FunctionDef] = []
    for block in _FENCE.split(text)[-2 * _MOST_FUNCTIONS :]:
        lines = block.strip("\n").split("\n")
        first = next((index for index, line in enumerate(lines) if _DEF.match(line)), len(lines))
        # A body continues the prompt, so it comes before any `def` but those of its own helpers.
        end = next((index for index, line in enumerate(lines) if line.startswith("def ")), len(lines))
        defined = list(_definitions(lines))
        is_bare = not any(map(is_equation, defined))
        if bare := _bare_body(lines[: end if is_bare else first], header, first):
            found.append(bare)
        found += defined
    return found[-_MOST_FUNCTIONS:]


def numbers_in(text: str) -> dict[str, float]:
    """Names such as `g = 9.81` that are set outside any function."""
    return {
        name: float(value) if value.lstrip("-").strip("0123456789") else int(value)
        for name, value in _NUMBER.findall(text)
    }


def is_equation(function: ast.FunctionDef) -> bool:
    return function.name.startswith("equation") or any(each.arg == "params" for each in function.args.args)


def _definitions(lines: list[str]) -> Iterator[ast.FunctionDef]:
    resume = 0
    for start in [index for index, line in enumerate(lines) if _DEF.match(line)][-4 * _MOST_FUNCTIONS :]:
        if start >= resume and (function := _leading_function(_dedented(lines[start : start + _MOST_LINES]))):
            resume = start + (function.end_lineno or 1)
            yield function


def _bare_body(lines: list[str], header: str, latest_start: int) -> ast.FunctionDef | None:
    if len(lines) == 1 and "params[" in lines[0] and not _RETURN.match(lines[0]):
        lines = [f"return {lines[0].strip(' `')}"]
    last = next((index for index, line in enumerate(lines) if _RETURN.match(line)), -1)
    for start in range(max(0, last - _MOST_STARTS), min(last, latest_start) + 1):
        first, *rest = lines[start : start + _MOST_LINES]
        if not first.strip():
            continue
        bodies = [_dedented([first, *rest])]
        if not start:  # Servers trim a reply, which takes the indent off its first line alone.
            bodies.append([first.strip(), *_dedented(rest)])
        for body in bodies:
            if function := _leading_function([header, *textwrap.indent("\n".join(body), " ").split("\n")]):
                return function
    return None


def _dedented(lines: list[str]) -> list[str]:
    """Shifted left by the first line's indent. Prose further left ends up as a syntax error, as it should."""
    first = next((line for line in lines if line.strip()), "")
    return [line.removeprefix(" " * (len(first) - len(first.lstrip(" ")))) for line in lines]


def _leading_function(lines: list[str]) -> ast.FunctionDef | None:
    """The function that starts on the first line, cut short at the first line that is no Python."""
    for _ in range(_MOST_CUTS):
        try:
            with warnings.catch_warnings(action="ignore"):
                statements = ast.parse("\n".join(lines)[:_LONGEST_FUNCTION]).body
        except SyntaxError as error:
            lines = lines[: min(error.lineno or 1, len(lines)) - 1]
            continue
        except (ValueError, RecursionError, MemoryError):
            return None
        match statements:
            case [ast.FunctionDef() as function, *_] if _depth(function) <= MAX_DEPTH:
                returns = any(isinstance(node, ast.Return) and node.value for node in ast.walk(function))
                return function if returns else None
        break
    return None


def _depth(tree: ast.AST) -> int:
    depth, level = 0, [tree]
    while level:
        depth, level = depth + 1, [child for node in level for child in ast.iter_child_nodes(node)]
    return depth
