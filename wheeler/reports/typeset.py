"""A form as mathematics, in LaTeX or MathML, in the order in which it is printed."""

import html
import math
import re
import unicodedata
from typing import Protocol

from wheeler.forms import Node
from wheeler.forms.graph import negate
from wheeler.forms.printing import ATOM, COMPARISONS, POWER, PRODUCT, SUM, as_fraction, is_negative
from wheeler.reports.blocks import printable

_GREEK = {
    name: unicodedata.lookup(
        f"greek {'capital' if name.istitle() else 'small'} letter {name.lower().replace('lambda', 'lamda')}"
    )
    for name in (  # noqa: SIM905
        "alpha beta gamma delta epsilon zeta eta theta iota kappa lambda mu nu xi pi rho sigma tau upsilon "
        "phi chi psi omega Gamma Delta Theta Lambda Xi Pi Sigma Upsilon Phi Psi Omega"
    ).split()
}
_FUNCTIONS = {"log": "ln", "minimum": "min", "maximum": "max", "sign": "sgn"}
_LATEX_TEXT = str.maketrans(
    {letter: rf"\{letter}" for letter in "&%$#_{}"}
    | {letter: rf"\ensuremath{{\{name}}}" for name, letter in _GREEK.items()}
    | {letter: f"{{{letter}}}" for letter in "[]*`"}  # After \\, or a ! or ?, these would mean something.
    | {"\\": r"\textbackslash{}", "~": r"\textasciitilde{}", "^": r"\textasciicircum{}"}
    | {"<": r"\textless{}", ">": r"\textgreater{}", "|": r"\textbar{}"}
)


def latex_text(text: str) -> str:
    return printable(text).translate(_LATEX_TEXT)


class Notation(Protocol):
    """How each construct is written. Arguments are already written, but for names and digits."""

    def letter(self, letter: str) -> str: ...
    def word(self, word: str) -> str: ...
    def function(self, name: str) -> str: ...
    def digits(self, digits: str) -> str: ...
    def sign(self, sign: str) -> str: ...
    def row(self, *parts: str) -> str: ...
    def fenced(self, inside: str, fences: str) -> str: ...
    def layout(self, kind: str, *parts: str) -> str: ...


class _Latex:
    _SIGNS = str.maketrans({"−": "-", " ": r"\,", "×": r"\times", "·": r"\cdot", "≤": r"\le"})

    def letter(self, letter: str) -> str:
        names = (rf"\{name}" for name, greek in _GREEK.items() if greek == letter)
        return next(names, letter if letter.isascii() else self.word(letter))

    def word(self, word: str) -> str:
        return (
            rf"\mathrm{{{word}}}" if word.isascii() and word.isalnum() else rf"\textrm{{{latex_text(word)}}}"
        )

    def function(self, name: str) -> str:
        return r"\operatorname{sgn}" if name == "sgn" else f"\\{name}"

    def digits(self, digits: str) -> str:
        return digits

    def sign(self, sign: str) -> str:
        return sign.translate(self._SIGNS)

    def row(self, *parts: str) -> str:
        return " ".join(parts)

    def fenced(self, inside: str, fences: str) -> str:
        return rf"\left{fences[0]}{inside}\right{fences[1]}"

    def layout(self, kind: str, *parts: str) -> str:
        return {
            "frac": r"\frac{%s}{%s}",
            "sup": "%s^{%s}",
            "sub": "%s_{%s}",
            "sqrt": r"\sqrt{%s}",
            "cbrt": r"\sqrt[3]{%s}",
            "cases": r"\begin{cases} %s & \text{if } %s \\ %s & \text{otherwise} \end{cases}",
        }[kind] % parts


class _MathML:
    def letter(self, letter: str) -> str:
        return f"<mi>{html.escape(letter)}</mi>"

    def word(self, word: str) -> str:
        return f"<mtext>{html.escape(word)}</mtext>"

    def function(self, name: str) -> str:
        return f"<mi>{name}</mi>"

    def digits(self, digits: str) -> str:
        return f"<mn>{digits}</mn>"

    def sign(self, sign: str) -> str:
        return '<mspace width="0.17em"></mspace>' if sign == " " else f"<mo>{html.escape(sign)}</mo>"

    def row(self, *parts: str) -> str:
        return f"<mrow>{''.join(parts)}</mrow>"

    def fenced(self, inside: str, fences: str) -> str:
        is_tall = re.search("<m(frac|table|sqrt|root)", inside)
        left, right = (f'<mo stretchy="{str(bool(is_tall)).lower()}">{fence}</mo>' for fence in fences)
        return self.row(left, inside, right)

    def layout(self, kind: str, *parts: str) -> str:
        return {
            "frac": "<mfrac>%s%s</mfrac>",
            "sup": "<msup>%s%s</msup>",
            "sub": "<msub>%s%s</msub>",
            "sqrt": "<msqrt>%s</msqrt>",
            "cbrt": "<mroot>%s<mn>3</mn></mroot>",
            "cases": "<mrow><mo>{</mo><mtable><mtr><mtd>%s</mtd><mtd><mtext>if&#160;</mtext>%s</mtd></mtr>"
            "<mtr><mtd>%s</mtd><mtd><mtext>otherwise</mtext></mtd></mtr></mtable></mrow>",
        }[kind] % parts


class Typesetter:
    def __init__(self, notation: Notation):
        self._in = notation

    def formula(self, node: Node, target: str | None = None) -> str:
        body = self._set(node)[0]
        return self._in.row(self.name(target), self._in.sign("="), body) if target else body

    def name(self, name: str) -> str:
        """K_m and x1 get subscripts, alpha its letter, and a word upright type."""
        if split := re.fullmatch(r"([^\W\d_]+)(?:_([^\W_]+)|([0-9]+))", name):
            stem, index = split[1], split[2] or split[3]
            if len(stem) == 1 or stem in _GREEK:
                below = self._in.digits(index) if re.fullmatch("[0-9]+", index) else self.name(index)
                return self._in.layout("sub", self.name(stem), below)
        name = _GREEK.get(name, name)
        return self._in.letter(name) if len(name) == 1 and name.isalpha() else self._in.word(name)

    def number(self, text: str) -> str:
        """A number as Python writes it."""
        write, (digits, _, exponent) = self._in, text.partition("e")
        if text.startswith("-"):
            return write.row(write.sign("−"), self.number(text[1:]))
        if not exponent:
            return write.digits(digits)
        scale = write.layout("sup", write.digits("10"), self.number(str(int(exponent))))
        return write.row(write.digits(digits), write.sign("×"), scale)

    def _within(self, node: Node, tightness: int) -> str:
        text, own = self._set(node)
        return text if own >= tightness else self._in.fenced(text, "()")

    def _set(self, node: Node) -> tuple[str, int]:
        write = self._in
        if is_negative(node):
            return write.row(write.sign("−"), self._within(negate(node), PRODUCT)), SUM
        if node.op == "number":
            text = repr(node.value).removesuffix(".0")
            if node.value == math.pi:
                return self.name("pi"), ATOM
            return self.number(text), PRODUCT if "e" in text else ATOM
        if not node.args:
            return self.name(node.value), ATOM
        if node.op == "add":
            parts = [self._set(node.args[0])[0]]
            for term in node.args[1:]:
                sign, size = ("−", negate(term)) if is_negative(term) else ("+", term)
                parts += [write.sign(sign), self._within(size, PRODUCT)]
            return write.row(*parts), SUM
        top, bottom = as_fraction(node)
        if bottom:
            return write.layout("frac", self._product(top), self._product(bottom)), PRODUCT
        if node.op == "multiply":
            return self._product(top), self._set(top[0])[1] if len(top) == 1 else PRODUCT
        return self._call(node)

    def _product(self, factors: list[Node]) -> str:
        if len(factors) < 2:
            return self._set(factors[0])[0] if factors else self._in.digits("1")
        parts = []
        for factor in factors:
            is_numeral = factor.args[0].op == "number" if factor.op == "power" else factor.op == "number"
            parts += [self._in.sign("·" if is_numeral else " "), self._within(factor, PRODUCT)]
        return self._in.row(*parts[1:])

    def _call(self, node: Node) -> tuple[str, int]:
        write, op, first = self._in, node.op, node.args[0]
        if op == "where" or op in COMPARISONS:
            condition = self._condition(first if op == "where" else node)
            yes, no = map(self.formula, node.args[1:]) if op == "where" else map(write.digits, "10")
            return write.layout("cases", yes, condition, no), SUM
        inside = self.formula(first)
        if op == "power" and node.args[1].value == 0.5:
            op = "sqrt"
        match op:
            case "power":
                return write.layout("sup", self._within(first, ATOM), self.formula(node.args[1])), POWER
            case "sqrt" | "cbrt":
                return write.layout(op, inside), POWER
            case "abs":
                return write.fenced(inside, "||"), ATOM
            case "expm1":
                return write.row(
                    self._applied(write.function("exp"), inside), write.sign("−"), self.number("1")
                ), SUM
            case "log1p":
                return self._applied(
                    write.function("ln"), write.row(self.number("1"), write.sign("+"), inside)
                ), POWER
            case "log10" | "log2":
                return self._applied(
                    write.layout("sub", write.function("log"), self.number(op[3:])), inside
                ), POWER
        for other in node.args[1:]:
            inside = write.row(inside, write.sign(","), self.formula(other))
        return self._applied(write.function(_FUNCTIONS.get(op, op)), inside), POWER

    def _applied(self, function: str, inside: str) -> str:
        return self._in.row(function, self._in.fenced(inside, "()"))

    def _condition(self, node: Node) -> str:
        write = self._in
        if node.op not in COMPARISONS:
            return write.row(write.fenced(self.formula(node), "||"), write.sign(">"), write.digits("0"))
        left, right = map(self.formula, node.args)
        return write.row(left, write.sign("<" if node.op == "less" else "≤"), right)


LATEX, MATHML = Typesetter(_Latex()), Typesetter(_MathML())
