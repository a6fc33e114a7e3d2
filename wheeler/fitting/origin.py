"""Fits with inputs that lie far from zero, such as years or Unix time, are made from an origin in the data.

In a*exp(-b*x) with x near 2000, `a` is about 1e200 and changes by orders of magnitude with `b`; in
sin(b*x + c), `c` moves in step with `b`. Counting x from within the data gives the same curves, with an `a`
and a `c` that are tame. They are converted back at the end.
"""

from dataclasses import dataclass, replace
from functools import lru_cache
from typing import Any

import numpy as np

from wheeler.fitting.fits import Fits
from wheeler.forms import OPERATORS, Array, Form, Node, evaluate
from wheeler.forms.graph import (
    ONE,
    add,
    call,
    constant,
    input_names,
    multiply,
    negate,
    number,
    operands,
    power,
    variable,
    walk,
)
from wheeler.forms.jacobian import jacobian_at
from wheeler.models.model import Model
from wheeler.models.sample import Mask, Sample

_FAR = 3  # An input is far from zero if it lies so many times its range away, in some group.
_LARGEST_LOG = 700  # Of a float, with a little to spare.


@lru_cache(maxsize=4)
@np.errstate(all="ignore")
def far_inputs(sample: Sample) -> Mask:
    low, high = (extreme.reduceat(sample.X, sample.offsets[:-1]) for extreme in (np.minimum, np.maximum))
    return ((np.maximum(low, -high) > _FAR * (high - low)) & (high > low)).any(axis=0)


@dataclass(frozen=True)
class _Shift:
    """What a new origin does to a constant: a term grows by `offset`, and so does a factor's logarithm."""

    place: int  # Of the constant, in theta.
    offset: Node  # Of other constants and of the inputs, which stand for the origin.
    is_factor: bool
    period: float = 0.0  # Of a phase.


class Origin:
    """Counts the far inputs from the middle of each group, wherever a constant can take up the change."""

    def __init__(self, model: Model, sample: Sample):
        assert isinstance(model.form, Form)
        self.model, self.sample, self.form = model, sample, model.form
        self.far = {name for name, is_far in zip(self.form.inputs, far_inputs(sample), strict=True) if is_far}
        self.shifts: list[_Shift] = []
        self.columns: list[tuple[Node, bool]] = []  # New inputs: a part less its value there, or over it.
        self.graph = self._rewritten(self.form.graph, None)

    def moved(self, starts: Array | None) -> tuple[Model, Sample, Array | None]:
        """The model, sample and starts, with the far inputs counted from the new origin."""
        sample, form = self.sample, self.form
        # A row of the group serves as the origin, since the form is finite there.
        self.origin = np.column_stack([sample.medians(x) for x in sample.X.T])
        if any(form.constants[shift.place] in form.shared for shift in self.shifts):
            self.origin[:] = np.sort(self.origin, axis=0)[len(sample) // 2]
        columns = []
        for part, is_ratio in self.columns:
            here, there = (self._value(part, X, None) for X in (sample.X, sample.each(self.origin)))
            columns.append(here / there if is_ratio else here - there)
        inputs = *form.inputs, *(f"#{index}" for index in range(len(columns)))
        model = replace(self.model, form=replace(form, graph=self.graph, inputs=inputs, order=form.constants))
        moved = replace(sample, X=np.column_stack([sample.X, *columns]))
        return model, moved, None if starts is None else self._converted(starts, 1)

    @np.errstate(all="ignore")
    def restored(self, fits: Fits) -> Fits:
        """The fits in the user's own origin. A group fails if one of its constants then overflows."""
        theta, count = self._converted(fits.theta, -1), len(fits.theta)
        units, lost = np.ones_like(theta), np.zeros(count, bool)
        chain = np.tile(np.eye(theta.shape[1] + 1), (count, 1, 1))  # Derivatives of the moved constants.
        for shift in self.shifts:
            j, offset = shift.place, self._value(shift.offset, self.origin, theta)
            offset_form = replace(self.form, graph=shift.offset, order=self.form.constants)
            chain[:, j, :-1] += jacobian_at(offset_form, self.origin, theta)
            if shift.is_factor:
                size = np.log(np.abs(theta[:, j]))
                lost |= (np.fmax(np.abs(size), np.abs(offset)) > _LARGEST_LOG) & (fits.theta[:, j] != 0)
                units[:, j] = np.where(np.abs(size) > np.log(1e100), np.abs(theta[:, j]), 1.0)
                chain[:, j] *= fits.theta[:, j, None]
                chain[:, j, j] = np.exp(offset) * units[:, j]
        lost &= fits.found
        return replace(
            fits,
            theta=np.where(lost[:, None], np.nan, theta),
            loss=np.where(lost, np.inf, fits.loss),
            gram=chain.transpose(0, 2, 1) @ fits.gram @ chain,
            overflowed=lost,
            units=units,
        )

    @np.errstate(all="ignore")
    def _converted(self, theta: Array, direction: int) -> Array:
        converted = theta.copy()
        for shift in self.shifts:
            old, offset = theta[:, shift.place], direction * self._value(shift.offset, self.origin, theta)
            new = old * np.exp(offset) if shift.is_factor else old + offset
            converted[:, shift.place] = (
                new - shift.period * np.round(new / shift.period) if shift.period else new
            )
        return converted

    @np.errstate(all="ignore")
    def _value(self, node: Node, X: Array, theta: Array | None) -> Any:
        constants = {} if theta is None else self.model.named(theta)
        return evaluate(node, constants | dict(zip(self.form.inputs, X.T, strict=True)))

    def _rewritten(self, node: Node, within: str | None) -> Node:
        """The graph in the new inputs. `within` is the nearest enclosing function, if there is one."""
        if not (node.varies and node.constants):
            return node
        inner = within if node.op in ("add", "multiply") else node.op
        args = [self._rewritten(arg, inner) for arg in node.args]
        if node.op == "multiply":
            args = self._with_factor_moved(args)
        elif node.op == "add" and within:
            args = self._with_term_moved(args, OPERATORS[within].periodic)
        return call(node.op, *args)

    def _with_term_moved(self, terms: list[Node], in_angle: bool) -> list[Node]:
        """b*x + c becomes b*(x - x0) + c. A centre, as in (x - c)**2, is tame as it is."""
        for term in terms:
            *numbers, lone = sorted(operands(term, "multiply"), key=lambda factor: factor.op != "number")
            slopes = [other for other in terms if self._far_part(other) and (in_angle or other.constants)]
            if (
                slopes
                and all(factor.op == "number" for factor in numbers)
                and self._is_free(lone, slopes, False)
            ):
                scale = evaluate(multiply(*numbers), {})
                if not scale:
                    continue
                offset = multiply(number(1 / scale), add(*slopes))
                self._shift(lone, offset, False)
                return [self._counted(other) if other in slopes else other for other in terms]
        return terms

    def _with_factor_moved(self, factors: list[Node]) -> list[Node]:
        """a*exp(b*x) becomes a*exp(b*(x - x0)), a*b**x likewise, and a*x**b becomes a*(x/x0)**b."""
        steep = [factor for factor in factors if factor.op in ("exp", "power") and self._log_of_far(factor)]
        for factor in factors if steep else ():
            is_power = factor.op == "power" and factor.args[1].op == "number" and factor.args[1].value
            lone, degree = factor.args if is_power else (factor, ONE)
            if self._is_free(lone, steep, True):
                logs = [log for other in steep for log in self._log_of_far(other)]
                self._shift(lone, multiply(number(1 / degree.value), add(*logs)), True)
                return [self._tamed(other) if other in steep else other for other in factors]
        return factors

    def _log_of_far(self, factor: Node) -> list[Node]:
        """The terms of an exponential's or a power's logarithm that a new origin removes."""
        base, exponent = factor.args[0], factor.args[-1]
        if not factor.constants:
            return []
        if factor.op == "power" and base.varies:
            is_plain = not base.constants and not exponent.varies and self._far_part(base)
            return [multiply(exponent, call("log", call("abs", base)))] if is_plain else []
        rate = [call("log", base)] if factor.op == "power" else []
        return [multiply(*rate, term) for term in operands(exponent, "add") if self._far_part(term)]

    def _tamed(self, factor: Node) -> Node:
        *base, exponent = factor.args
        if base and base[0].varies:
            return power(self._column(base[0], True), exponent)
        terms = [self._counted(term) if self._far_part(term) else term for term in operands(exponent, "add")]
        return call(factor.op, *base, add(*terms))

    def _far_part(self, term: Node) -> Node | None:
        """In a term that is constants times a function of far inputs, that function."""
        part = multiply(*[factor for factor in operands(term, "multiply") if factor.varies])
        return part if not part.constants and input_names(part) & self.far else None

    def _counted(self, term: Node) -> Node:
        steady = [factor for factor in operands(term, "multiply") if not factor.varies]
        return multiply(*steady, self._column(self._far_part(term) or term, False))

    def _column(self, part: Node, is_ratio: bool) -> Node:
        self.columns.append((part, is_ratio))
        return variable(f"#{len(self.columns) - 1}")

    def _shift(self, lone: Node, offset: Node, is_factor: bool) -> None:
        period = 0.0 if is_factor else self._period(lone.value)
        self.shifts.append(_Shift(self.form.constants.index(lone.value), offset, is_factor, period))

    def _period(self, name: str) -> float:
        """2*pi for a constant that is a bare term of an angle, and otherwise 0."""
        angles = [node.args[0] for node in walk(self.form.graph) if node.args and OPERATORS[node.op].periodic]
        terms = [term for angle in angles for term in operands(angle, "add")]
        return 2 * np.pi * any(term in (constant(name), negate(constant(name))) for term in terms)

    def _is_free(self, lone: Node, beside: list[Node], is_factor: bool) -> bool:
        """Whether this is a constant that can take up the change, with no consequence for anything else."""
        model, name, shared = self.model, lone.value, set(self.form.shared)
        if lone.op != "constant" or self.form.graph.constants.count(name) > 1 or name in model.fixed:
            return False
        only_its_sign = is_factor and {*model.bounds.get(name, ())} <= {-np.inf, 0, np.inf}
        named = [*model.penalties, *(requirement.inequality for requirement in model.require)]
        return (
            (name not in model.bounds or only_its_sign)
            and not any(name in node.constants for node in named)
            and (name not in shared or all(shared.issuperset(node.constants) for node in beside))
        )
