"""A specification's own `evaluate`, as the scorer of each group.

The specification is the user's code, like a scorer module, and runs in the search's processes. The `equation`
that it is handed evaluates a graph or calls the sandbox, so a model's code never runs beside it.
"""

import sys
from collections.abc import Callable
from dataclasses import dataclass, field
from functools import cached_property, partial
from types import CodeType, FrameType
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from wheeler.data import Group
from wheeler.evaluation.binding import BoundForm, Equation
from wheeler.evaluation.faults import GroupFailure, plug_ins_running
from wheeler.evaluation.fitter import Fitter
from wheeler.fitting.geometry import central_differences
from wheeler.forms import Array
from wheeler.llmsr.spec_file import SpecFile


@dataclass
class EquationSpy:
    """Stands in for `equation`, and sees the constants, which `evaluate` does not return."""

    equation: Equation
    size: int  # How many of `params` the form uses.
    evaluate: CodeType | None = None
    seen: list[Array] = field(default_factory=list)
    frame: FrameType | None = None

    def __call__(self, *args: Any, **keywords: Any) -> Any:
        *columns, params = (*args, *keywords.values())
        if len(params) < self.size:
            raise GroupFailure(f"it has {self.size} constants, and the specification fits {len(params)}")
        frame: FrameType | None = sys._getframe()
        while self.frame is None and frame:  # Find `evaluate` among the callers, to read its results later.
            self.frame, frame = frame if frame.f_code is self.evaluate else None, frame.f_back
        if hasattr(columns[0], "detach"):
            return self._with_gradient(columns, params)
        self.seen.append(np.array(params, dtype=float))
        X = np.stack(np.broadcast_arrays(*map(np.atleast_1d, columns)), -1)
        return self.equation(X, self.seen[-1][: self.size])

    def _with_gradient(self, columns: list[Any], params: Any) -> Any:
        """The form's tangent at these constants: its value and gradient are all that torch asks for."""
        import torch

        tensor = torch.stack([torch.as_tensor(each).reshape(()) for each in params]).double()
        self.seen.append(tensor.detach().numpy().copy())
        X, theta = torch.stack(columns, -1).detach().numpy(), self.seen[-1][: self.size]
        jacobian = torch.from_numpy(central_differences(partial(self.equation, X), theta).reshape(-1, len(X)))
        return torch.tensor(self.equation(X, theta)) + (tensor - tensor.detach())[: self.size] @ jacobian

    def theta(self) -> Array:
        """The best of the SciPy results that `evaluate` held at its end, or else the last ones tried."""
        if not self.seen:
            raise GroupFailure("evaluate() never called the equation")
        held = self.frame.f_locals.values() if self.frame else ()
        values = [item for value in held for item in (value if isinstance(value, list) else [value])]
        results = [value for value in values if type(value).__name__ == "OptimizeResult"]
        results = [each for each in results if any(np.array_equal(each.x, p) for p in self.seen[::-1])]
        best = min(results, key=lambda result: result.get("cost", result.fun), default=None)
        return (self.seen[-1] if best is None else best.x)[: self.size]


@dataclass(eq=False)
class SpecScore:
    """The plug-in point `score(form, group, fit)`, made from a specification's `evaluate`."""

    spec: SpecFile

    def __call__(self, form: BoundForm, group: Group, fit: Fitter) -> float:
        if fit.job.model.fixed or fit.job.model.bounds:
            raise GroupFailure("evaluate() fits every constant itself, so none can be shared or held")

        def equation(X: Array, theta: ArrayLike) -> Array:
            fit.job.effort.check_time()
            return form.equation(X, theta)

        spy = EquationSpy(equation, len(form.constants))
        score = self.run(spy, group.X, group.y)
        fit.job.effort.check_time()  # In case evaluate() caught the error.
        if score is None:
            raise GroupFailure("evaluate() returned None")
        theta = spy.theta()
        fit(form, group, loss=lambda *_: -score, optimizer=lambda *_: theta)  # For the log to keep.
        return score

    def run(self, spy: EquationSpy, X: Array, y: Array, **names: Callable[..., Any]) -> float | None:
        """Call `evaluate` in a fresh namespace, since the torch kind trains the module's own parameters."""
        spec, data = self.spec, {"inputs": X.copy(), "outputs": y.copy()}
        scope: dict[str, Any] = {"__name__": "specification", spec.equation.name: spy, **names}
        with plug_ins_running():
            exec(self._code, scope)
            if spec.uses_torch:
                import torch

                data = {name: torch.from_numpy(values) for name, values in data.items()}  # type: ignore[misc]
            spy.evaluate = getattr(scope[spec.evaluate.name], "__code__", None)
            score = scope[spec.evaluate.name](data)
        return None if score is None else float(score)

    @cached_property
    def _code(self) -> CodeType:
        return compile(self.spec.scoring, self.spec.name, "exec")

    def __reduce__(self) -> tuple[Any, ...]:
        return SpecScore, (self.spec,)  # Compiled code cannot be pickled for workers.
