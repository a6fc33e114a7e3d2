"""A form as mathematics, in LaTeX or MathML."""

import html
import re
from abc import abstractmethod
from collections.abc import Mapping, Sequence

from wheeler.forms import OPERATORS, Node
from wheeler.forms.graph import MINUS_ONE, ONE, ZERO, add, call
from wheeler.forms.operators import COMPARISONS
from wheeler.forms.printing import ATOM, POWER, PRODUCT, SUM, Notation, Written
from wheeler.reports.blocks import printable

_GREEK_NAMES = (
    "alpha beta gamma delta epsilon zeta eta theta iota kappa lambda mu nu xi pi rho sigma tau upsilon "
    "phi chi psi omega Gamma Delta Theta Lambda Xi Pi Sigma Upsilon Phi Psi Omega"
)
_GREEK = {name: html.unescape(f"&{name};") for name in _GREEK_NAMES.split()}
_LATEX_GREEK = {letter: rf"\{name}" for name, letter in _GREEK.items()}
_LATEX_FUNCTIONS = {"exp", "ln", "log", "sin", "cos", "tan", "sinh", "cosh", "tanh", "min", "max"}
_LATEX_FUNCTIONS |= {"arcsin", "arccos", "arctan"}
_LATEX_TEXT = str.maketrans(
    {letter: rf"\{letter}" for letter in "&%$#_{}"}
    | {letter: rf"\ensuremath{{{command}}}" for letter, command in _LATEX_GREEK.items()}
    | {letter: f"{{{letter}}}" for letter in "[]*`"}  # After \\, or a ! or ?, these would mean something.
    | {"\\": r"\textbackslash{}", "~": r"\textasciitilde{}", "^": r"\textasciicircum{}"}
    | {"<": r"\textless{}", ">": r"\textgreater{}", "|": r"\textbar{}"}
)


# Each sign and layout in LaTeX, and then in MathML.
_LAYOUTS = {
    "negative": ("-", "<mo>−</mo>"),
    "minus": ("-", "<mo>−</mo>"),
    "plus": ("+", "<mo>+</mo>"),
    "space": (r"\,", '<mspace width="0.17em"></mspace>'),
    "dot": (r"\cdot", "<mo>·</mo>"),
    "cross": (r"\times", "<mo>×</mo>"),
    "comma": (",", "<mo>,</mo>"),
    "equals": ("=", "<mo>=</mo>"),
    "less": ("<", "<mo>&lt;</mo>"),
    "less_equal": (r"\le", "<mo>≤</mo>"),
    "brackets": (r"\left(%s\right)", "<mrow><mo>(</mo>%s<mo>)</mo></mrow>"),
    "abs": (r"\left|%s\right|", "<mrow><mo>|</mo>%s<mo>|</mo></mrow>"),
    "prime": ("%s'", "<msup>%s<mo>′</mo></msup>"),
    "start": ("%s(0)", '<mrow>%s<mo stretchy="false">(</mo><mn>0</mn><mo stretchy="false">)</mo></mrow>'),
    "digits": ("%s", "<mn>%s</mn>"),
    "frac": (r"\frac{%s}{%s}", "<mfrac>%s%s</mfrac>"),
    "sup": ("%s^{%s}", "<msup>%s%s</msup>"),
    "sub": ("%s_{%s}", "<msub>%s%s</msub>"),
    "sqrt": (r"\sqrt{%s}", "<msqrt>%s</msqrt>"),
    "cbrt": (r"\sqrt[3]{%s}", "<mroot>%s<mn>3</mn></mroot>"),
    "cases": (
        r"\begin{cases} %s & \text{if } %s \\ %s & \text{otherwise} \end{cases}",
        "<mrow><mo>{</mo><mtable><mtr><mtd>%s</mtd><mtd><mtext>if&#160;</mtext>%s</mtd></mtr>"
        "<mtr><mtd>%s</mtd><mtd><mtext>otherwise</mtext></mtd></mtr></mtable></mrow>",
    ),
}


def latex_text(text: str) -> str:
    return printable(text).translate(_LATEX_TEXT)


class Typeset(Notation):
    """What LaTeX and MathML share: stacked fractions, raised exponents, subscripts and Greek letters."""

    def formula(self, node: Node, target: str | None = None) -> str:
        body = self.write(node)
        return self.row(self.name(target), self.spell("equals"), body) if target else body

    def name(self, name: str) -> str:
        """A name, with subscripts as in K_m and x1, Greek letters for their names, and words upright."""
        for kind, ending in (("prime", "'"), ("start", "(0)")):
            if name.endswith(ending):
                return self.spell(kind, self.name(name.removesuffix(ending)))
        if split := re.fullmatch(r"([^\W\d_]+)(?:_([^\W_]+)|([0-9]+))", name):
            stem, index = split[1], split[2] or split[3]
            if len(stem) == 1 or stem in _GREEK:
                below = self.spell("digits", index) if re.fullmatch("[0-9]+", index) else self.name(index)
                return self.spell("sub", self.name(stem), below)
        return self.symbol(_GREEK.get(name, name))

    def number(self, text: str) -> str:
        """Typeset a number that is written as in Python."""
        if text.startswith("-"):
            return self.row(self.spell("negative"), self.number(text[1:]))
        digits, _, exponent = text.partition("e")
        if not exponent:
            return self.spell("digits", digits)
        scale = self.spell("sup", self.number("10"), self.number(str(int(exponent))))
        return self.row(self.number(digits), self.spell("cross"), scale)

    def numeral(self, text: str) -> Written:
        return self.number(text), PRODUCT if "e" in text else ATOM

    def times(self, following: Node) -> str:
        """Factors stand side by side, unless the second begins with digits."""
        first = following.args[0] if following.op == "power" else following
        return self.spell("dot" if first.op == "number" else "space")

    def fraction(self, top: Written, bottom: Written) -> str:
        return self.spell("frac", top[0], bottom[0])

    def power(self, base: Node, exponent: Node) -> Written:
        return self.spell("sup", self.within(base, ATOM), self.write(exponent)), POWER

    def function(self, op: str, args: Sequence[Node]) -> Written:
        first = args[0]
        match op:
            case "where":
                test = first if first.op in COMPARISONS else call("less", ZERO, call("abs", first))
                yes, no = map(self.write, args[1:])
                return self.spell("cases", yes, self.comparison(test), no), SUM
            case "sqrt" | "cbrt":
                return self.spell(op, self.write(first)), POWER
            case "abs":
                return self.brackets(self.write(first), "abs"), ATOM
            case "expm1":
                return self.walk(add(call("exp", first), MINUS_ONE))
            case "log1p":
                return self.walk(call("log", add(ONE, first)))
        name, _, index = (OPERATORS[op].notation or op).partition("_")
        name = self.function_name(name)
        name = self.spell("sub", name, self.number(index)) if index else name
        inside = [part for arg in args for part in (self.spell("comma"), self.write(arg))]
        return self.row(name, self.brackets(self.row(*inside[1:]))), POWER

    @abstractmethod
    def symbol(self, name: str) -> str:
        """A letter in italics, or a word in upright type."""

    @abstractmethod
    def function_name(self, name: str) -> str: ...


class _Latex(Typeset):
    spellings: Mapping[str, str] = {kind: latex for kind, (latex, _) in _LAYOUTS.items()}
    gap = " "

    def symbol(self, name: str) -> str:
        if name in _LATEX_GREEK:
            return _LATEX_GREEK[name]
        if name.isascii() and name.isalnum():
            return name if len(name) == 1 and name.isalpha() else rf"\mathrm{{{name}}}"
        return rf"\textrm{{{latex_text(name)}}}"

    def function_name(self, name: str) -> str:
        if len(name) == 1:  # Bessel's J, Lambert's W and the gamma function.
            return self.symbol(name)
        return rf"\{name}" if name in _LATEX_FUNCTIONS else rf"\operatorname{{{name}}}"


class _MathML(Typeset):
    spellings: Mapping[str, str] = {kind: mathml for kind, (_, mathml) in _LAYOUTS.items()}

    def symbol(self, name: str) -> str:
        tag = "mi" if len(name) == 1 and name.isalpha() else "mtext"
        return f"<{tag}>{html.escape(name)}</{tag}>"

    def function_name(self, name: str) -> str:
        return f"<mi>{name}</mi>"

    def row(self, *parts: str) -> str:
        return f"<mrow>{''.join(parts)}</mrow>"

    def brackets(self, inside: str, kind: str = "brackets") -> str:
        stretchy = "true" if re.search("<m(frac|table|sqrt|root)", inside) else "false"
        return self.spellings[kind].replace("<mo>", f'<mo stretchy="{stretchy}">') % inside


LATEX, MATHML = _Latex(), _MathML()
