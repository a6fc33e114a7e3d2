"""Runge-Kutta integration of a system's tape, with exact sensitivities, for many runs side by side.

A *run* is one course under one theta. Each has a lane of the interpreter's registers, and its own time and
step. It stops at every measurement and knot, so nothing is interpolated. The sensitivities take the same
steps as the states, and so are the exact derivatives of the values that are returned.
"""

import math

import numpy as np
from numpy import inf, nan

from wheeler.fitting.kernels.caching import cached_njit
from wheeler.fitting.kernels.interpreter import backward, forward
from wheeler.fitting.kernels.machine import OPTIONS, Machine, inlined, kernel, pasted
from wheeler.fitting.kernels.pack import WIDTH, load, spread, store
from wheeler.fitting.tape import FIXED, NONLINEAR
from wheeler.forms import Array
from wheeler.forms.parser import MAX_CONSTANTS
from wheeler.forms.system import MAX_STATES

LANES = 2 * WIDTH
RUNNING, DONE, STIFF, TOO_LONG, RAN_AWAY = range(5)

# A solution is the states, and then their derivatives by each constant in turn.
_SIZE, _STAGES = MAX_STATES * (MAX_CONSTANTS + 1), 7
_HUGE = 1e100  # A state beyond this has run away.
_FAINT = 1e-5  # Below this share of its peak, a state's error is judged absolutely.
# Hairer and Wanner's test: a run is stiff if step*eigenvalue is often near the edge of stability, far from
# its end.
_UNSTABLE, _STIFF_STEPS, _LONG_WAY = 2.6, 12, 300
_JUMPS = 50  # Steps in a row that may be of the least size, as at a jump in a rate.
_NEWTON_STEPS = 7

WORKSPACE = np.dtype(
    [
        ("now", "f8", (_SIZE, LANES)),
        ("trial", "f8", (_SIZE, LANES)),
        ("rates", "f8", (_STAGES * _SIZE, LANES)),  # Of the solution, at each stage.
        ("known", "f8", (MAX_STATES, LANES)),  # The part of an implicit stage that earlier ones give.
        ("change", "f8", (MAX_STATES, LANES)),
        ("matrix", "f8", (MAX_STATES * MAX_STATES, LANES)),  # Newton's, as its LU factors.
        ("peak", "f8", (MAX_STATES, LANES)),
        ("states", "i8"),  # They have the first registers, and the constants the next.
        ("constants", "i8"),  # Those that derivatives are wanted by: all or none.
        ("count", "i8"),  # Lanes in use, in whole packs.
        ("tolerance", "f8"),
        # By lane.
        ("step", "f8", (1, LANES)),
        ("time", "f8", (LANES,)),
        ("goal", "f8", (LANES,)),  # The time that this step reaches.
        ("wish", "f8", (LANES,)),  # The step that the error allows.
        ("end", "f8", (LANES,)),
        ("least", "f8", (LANES,)),
        ("unsolved", "f8", (LANES,)),  # Newton's last correction, over the tolerance.
        ("knot", "i8", (LANES,)),  # The last one passed.
        ("row", "i8", (LANES,)),  # The next to reach, and where its values go.
        ("place", "i8", (LANES,)),
        ("status", "i8", (LANES,)),
        ("steps", "i8", (LANES,)),
        ("unstable", "i8", (LANES,)),
        ("jumps", "i8", (LANES,)),
    ],
    align=True,
)
Workspace = Machine

# The columns of `runs`, and of `rows`. A run's values go to `out` from its place onwards.
FIRST_ROW, LAST_ROW, FIRST_KNOT, LAST_KNOT, PLACE = range(5)
TIME, REGISTER, STATE, TARGET, WEIGHT = range(5)  # The state is -1 where a formula is measured.


@pasted
def _evaluate(m: Machine, w: Workspace, solution: Array, end: int) -> None:
    """Run the tape up to a register, at the states of a solution."""
    for i in range(w.states):
        for k in range(0, w.count, WIDTH):
            store(m.values, i, k, load(solution, i, k))
    forward(m, solution, np.int64(-1), np.int64(NONLINEAR), end, np.int64(0), w.count)


@pasted
def _differentiate(m: Machine, w: Workspace, register: int) -> None:
    """Leave a register's derivative by each leaf in `slopes`."""
    for i in range(max(register + 1, m.size)):
        for k in range(0, w.count, WIDTH):
            store(m.slopes, i, k, spread(1.0 * (i == register)))
    m.output = register
    backward(m, np.int64(NONLINEAR), w.count)


@kernel
def _chain(m: Machine, w: Workspace, solution: Array, out: Array, first: int) -> None:
    """From `slopes` to derivatives by the constants, through the states. They are spaced as in a solution."""
    n = w.states
    for k in range(0, w.count, WIDTH):
        for j in range(w.constants):
            total = load(m.slopes, n + j, k)
            for i in range(n):
                total = total + load(m.slopes, i, k) * load(solution, n * (j + 1) + i, k)
            store(out, first + n * (j + 1), k, total)


@kernel
def _rates(m: Machine, w: Workspace, parts: np.ndarray, solution: Array, stage: int, implicit: float) -> None:
    """The solution's rates, as those of a stage. With `implicit`, also Newton's matrix, factored."""
    n, a = w.states, w.matrix
    _evaluate(m, w, solution, parts[-1])
    for i in range(n):
        for k in range(0, w.count, WIDTH):
            store(w.rates, stage * _SIZE + i, k, load(m.values, parts[i], k))
        if w.constants or implicit:
            _differentiate(m, w, parts[i])
            _chain(m, w, solution, w.rates, stage * _SIZE + i)
        for j in range(n if implicit else 0):
            for k in range(0, w.count, WIDTH):
                slope = load(m.slopes, j, k) * load(w.step, 0, k)
                store(a, n * i + j, k, 1.0 * (i == j) - implicit * slope)
    # There is no pivoting: where it would matter, the step fails, and a shorter one needs none.
    for p in range(n if implicit else 0):
        for i in range(p + 1, n):
            for k in range(0, w.count, WIDTH):
                ratio = load(a, n * i + p, k) / load(a, n * p + p, k)
                store(a, n * i + p, k, ratio)
                for j in range(p + 1, n):
                    store(a, n * i + j, k, load(a, n * i + j, k) - ratio * load(a, n * p + j, k))


@kernel
def _solve(w: Workspace, b: Array, first: int) -> None:
    """Apply the inverse of Newton's matrix to the rows of b that begin at `first`."""
    n, a = w.states, w.matrix
    for k in range(0, w.count, WIDTH):
        for i in range(n):
            for j in range(i):
                store(b, first + i, k, load(b, first + i, k) - load(a, n * i + j, k) * load(b, first + j, k))
        for i in range(n - 1, -1, -1):
            total = load(b, first + i, k)
            for j in range(i + 1, n):
                total = total - load(a, n * i + j, k) * load(b, first + j, k)
            store(b, first + i, k, total / load(a, n * i + i, k))


@kernel
def _combine(w: Workspace, weights: Array, stages: int) -> None:
    """The trial solution, from so many stages."""
    for i in range(w.states * (w.constants + 1)):
        for k in range(0, w.count, WIDTH):
            total = spread(0.0)
            for stage in range(stages):
                total = total + weights[stage] * load(w.rates, stage * _SIZE + i, k)
            store(w.trial, i, k, load(w.now, i, k) + load(w.step, 0, k) * total)


@inlined
def _allowed(w: Workspace, i: int, lane: int) -> float:
    """The error that a state may take on in one step."""
    size = max(abs(w.now[i, lane]), abs(w.trial[i, lane]))
    return w.tolerance * (size + _FAINT * w.peak[i, lane]) + 1e-300


@pasted
def _implicit_stage(m: Machine, w: Workspace, parts: np.ndarray, weights: Array, stage: int) -> None:
    """Solve state = known + weight*step*rate(state) by Newton's method. Each lane stops for itself."""
    n, weight, wanted, first = w.states, weights[stage], w.constants, stage * _SIZE
    for lane in range(w.count):
        w.unsolved[lane] = inf if w.status[lane] == RUNNING and w.unsolved[lane] < 1 else nan
        for i in range(n):
            guess = w.known[i, lane] if stage > 1 else w.now[i, lane]
            w.known[i, lane], w.trial[i, lane] = w.trial[i, lane], guess
    w.constants = 0
    for _ in range(_NEWTON_STEPS):
        _rates(m, w, parts, w.trial, stage, weight)
        for i in range(n):
            for k in range(0, w.count, WIDTH):
                reached = load(w.known, i, k) + weight * load(w.step, 0, k) * load(w.rates, first + i, k)
                store(w.change, i, k, reached - load(w.trial, i, k))
        _solve(w, w.change, np.int64(0))
        is_solved = True
        for lane in range(w.count):
            if w.unsolved[lane] >= 1:
                w.unsolved[lane] = 0.0
                for i in range(n):
                    w.trial[i, lane] += w.change[i, lane]
                    # What is left after a correction is about its square.
                    w.unsolved[lane] += abs(w.change[i, lane]) / _allowed(w, i, lane) * w.tolerance**0.25
                is_solved &= not w.unsolved[lane] >= 1
        if is_solved:
            break
    w.constants = wanted
    if wanted:
        _rates(m, w, parts, w.trial, stage, weight)
    for j in range(wanted):
        _solve(w, w.rates, first + n * (j + 1))
    for i in range(n):  # The rate itself would magnify what error is left.
        for k in range(0, w.count, WIDTH):
            rise = load(w.trial, i, k) - load(w.known, i, k)
            store(w.rates, first + i, k, rise / (weight * load(w.step, 0, k)))


@kernel
def _set_inputs(m: Machine, w: Workspace, inputs: np.ndarray, knots: Array, share: float) -> None:
    """Time and the drivers, at a share of each lane's step. A knot has a time, drivers and slopes."""
    drivers = len(inputs) - 1
    for j in range(drivers + 1):
        for lane in range(w.count * (inputs[j] >= 0)):
            knot, time = w.knot[lane], w.time[lane] + share * w.step[0, lane]
            slope = knots[knot, drivers + j] if j else 1.0
            m.values[inputs[j], lane] = knots[knot, j] + slope * (time - knots[knot, 0])


@kernel
def _judge(w: Workspace, method: Array, lane: int) -> None:
    """Accept the lane's trial or not, and choose its next step."""
    n, last, step = w.states, len(method) - 2, w.step[0, lane]
    error = rise = run = 0.0
    for i in range(n):
        allowed = _allowed(w, i, lane)
        error += (w.change[i, lane] / allowed) ** 2 if abs(w.trial[i, lane]) < _HUGE else inf
        rise += abs(w.rates[last * _SIZE + i, lane] - w.rates[(last - 1) * _SIZE + i, lane]) / allowed
        run += abs(w.trial[i, lane] - w.known[i, lane]) / allowed
    error = math.sqrt(error / n) if error < inf and w.unsolved[lane] < 1 else inf
    factor = min(max(0.85 / math.sqrt(math.sqrt(error)), 0.2), 5.0)
    is_least = step <= w.least[lane]
    w.jumps[lane] = w.jumps[lane] + 1 if is_least else 0
    if (is_least and error == inf) or w.jumps[lane] > _JUMPS:
        w.status[lane] = RAN_AWAY
    if error > 1 and not is_least:
        w.wish[lane] = step * factor
        return
    w.wish[lane] = max(step * factor, w.wish[lane]) if step < 0.9 * w.wish[lane] else step * factor
    w.time[lane] = w.goal[lane]
    for i in range(n * (w.constants + 1)):
        w.now[i, lane], w.rates[i, lane] = w.trial[i, lane], w.rates[last * _SIZE + i, lane]
    for i in range(n):
        w.peak[i, lane] = max(w.peak[i, lane], abs(w.now[i, lane]))
    if not method[1, 1] and step * rise > _UNSTABLE * run and w.end[lane] - w.time[lane] > _LONG_WAY * step:
        w.unstable[lane] += 1
        if w.unstable[lane] > _STIFF_STEPS + w.steps[lane] // 4:
            w.status[lane] = STIFF


@pasted
def _step(
    m: Machine, w: Workspace, parts: np.ndarray, inputs: np.ndarray, knots: Array, method: Array
) -> None:
    """Every lane's trial solution, with its estimated error in `change`."""
    stages, n = len(method) - 1, w.states
    for stage in range(1, stages):
        share = 0.0
        for weight in method[stage]:
            share += weight
        _set_inputs(m, w, inputs, knots, share)
        for i in range(n):  # The test for stiffness compares the last two stages.
            for k in range(0, w.count, WIDTH):
                store(w.known, i, k, load(w.trial, i, k))
        _combine(w, method[stage], stage)
        if method[stage, stage]:
            _implicit_stage(m, w, parts, method[stage], stage)
        else:
            _rates(m, w, parts, w.trial, stage, 0.0)
    for i in range(n):
        for k in range(0, w.count, WIDTH):
            error = spread(0.0)
            for stage in range(stages):
                error = error + method[stages, stage] * load(w.rates, stage * _SIZE + i, k)
            store(w.change, i, k, error * load(w.step, 0, k))
    if method[1, 1]:
        _combine(w, method[stages - 1], stages)
        _solve(w, w.change, np.int64(0))  # Errors in what decays at once do not count.


@pasted
def _begin(m: Machine, w: Workspace, parts: np.ndarray, inputs: np.ndarray, knots: Array) -> None:
    """The starts, which are the last of the parts, and their sensitivities."""
    n = w.states
    for i in range(n * (w.constants + 1)):
        for k in range(0, w.count, WIDTH):
            store(w.trial, i, k, spread(0.0))
    _set_inputs(m, w, inputs, knots, 0.0)
    _evaluate(m, w, w.trial, m.length)
    for i in range(n):
        register = parts[len(parts) - 1 - n + i]
        _differentiate(m, w, register)
        _chain(m, w, w.trial, w.now, i)
        for lane in range(w.count):
            w.now[i, lane], w.peak[i, lane] = m.values[register, lane], abs(m.values[register, lane])


@kernel
def _pass_knots(w: Workspace, lane: int, last: int, knots: Array, first: int) -> None:
    """Give the doses of the knots from `first` on that are due. They are a knot's last columns."""
    for knot in range(first, last):
        if knots[knot, 0] > w.time[lane]:
            break
        w.knot[lane] = knot
        for i in range(w.states):
            w.now[i, lane] += knots[knot, knots.shape[1] - w.states + i]


@pasted
def _record(m: Machine, w: Workspace, runs: np.ndarray, rows: Array, gain: float, out: Array) -> bool:
    """Write out the rows that are due, and draw each measured state towards its measurement by `gain`."""
    n, has_moved, evaluated = w.states, False, -1
    for lane in range(len(runs)):
        while w.status[lane] == RUNNING and rows[w.row[lane], TIME] <= w.time[lane]:
            row, place = w.row[lane], w.place[lane]
            register, state = int(rows[row, REGISTER]), int(rows[row, STATE])
            if state < 0 and register != evaluated:
                _evaluate(m, w, w.now, register + 1)
                _differentiate(m, w, register)
                _chain(m, w, w.now, w.trial, np.int64(0))
                evaluated = register
            out[place, 0] = m.values[register, lane] if state < 0 else w.now[state, lane]
            for j in range(1, w.constants + 1):
                out[place, j] = w.trial[n * j, lane] if state < 0 else w.now[n * j + state, lane]
            if gain and state >= 0:
                for j in range(w.constants + 1):
                    w.now[n * j + state, lane] *= 1 - gain
                w.now[state, lane] += gain * rows[row, TARGET]
                has_moved, evaluated = True, -1
            w.row[lane], w.place[lane] = row + 1, place + 1
            if row + 1 == runs[lane, LAST_ROW]:
                w.status[lane] = DONE
    return has_moved


@kernel
def _aim(w: Workspace, lane: int, stop: float) -> None:
    """Choose the lane's next step, so that it neither passes the stop nor ends just short of it."""
    time, wish = w.time[lane], max(w.wish[lane], w.least[lane] / 2)
    w.goal[lane] = stop if stop - time <= 1.05 * wish else time + min(wish, (stop - time) / 2)
    w.step[0, lane], w.unsolved[lane] = w.goal[lane] - time, 0.0


@cached_njit(**OPTIONS)
def integrate(
    machines: np.ndarray,
    workspaces: np.ndarray,
    code: Array,
    states: int,
    inputs: np.ndarray,
    parts: np.ndarray,
    method: Array,
    knots: Array,
    rows: Array,
    runs: np.ndarray,
    theta: Array,
    settings: tuple[float, float, int],
    out: Array,
    status: np.ndarray,
) -> None:
    """Fill each run's rows of `out` with values and, if it has more columns, their derivatives.

    `parts` has the registers of the rates and the starts, and last the end of the rates' instructions.
    """
    m, w = machines[0], workspaces[0]
    w.tolerance, gain, most_steps = settings
    w.states, w.constants = states, out.shape[1] - 1
    m.length, m.size = len(code), states + theta.shape[1] + len(inputs)
    for i in range(len(code)):
        m.numbers[i] = code[i, 5]
        for j in range(5):
            m.code[i, j] = int(code[i, j])
    forward(m, w.now, np.int64(-1), np.int64(FIXED), m.length, np.int64(0), np.int64(LANES))

    for first in range(0, len(runs), LANES):
        some = runs[first : first + LANES]
        w.count = -(-len(some) // WIDTH) * WIDTH
        for lane in range(w.count):
            run = first + min(lane, len(some) - 1)
            for j in range(theta.shape[1]):
                m.values[w.states + j, lane] = theta[run, j]
            w.row[lane], w.place[lane], w.knot[lane] = (
                runs[run, FIRST_ROW],
                runs[run, PLACE],
                runs[run, FIRST_KNOT],
            )
            w.time[lane], w.end[lane] = knots[w.knot[lane], 0], rows[runs[run, LAST_ROW] - 1, TIME]
            w.wish[lane], w.step[0, lane] = (w.end[lane] - w.time[lane]) / 100, 0.0
            w.least[lane] = 1e-11 * w.wish[lane] + 1e-15 * max(abs(w.time[lane]), abs(w.end[lane]))
            w.status[lane] = RUNNING if lane < len(some) else DONE
            w.steps[lane] = w.unstable[lane] = w.jumps[lane] = 0
        _begin(m, w, parts, inputs, knots)
        for lane in range(len(some)):
            _pass_knots(w, lane, some[lane, LAST_KNOT], knots, w.knot[lane])

        has_jumped = True
        while w.count:
            _set_inputs(m, w, inputs, knots, 0.0)
            if _record(m, w, some, rows, gain, out) or has_jumped or method[1, 1]:
                _rates(m, w, parts, w.now, np.int64(0), 0.0)
            w.count, has_jumped = 0, False
            for lane in range(len(some)):
                if w.status[lane] == RUNNING:
                    stop, following = rows[w.row[lane], TIME], w.knot[lane] + 1
                    _aim(
                        w, lane, min(stop, knots[following, 0]) if following < some[lane, LAST_KNOT] else stop
                    )
                    w.count = (lane // WIDTH + 1) * WIDTH
            _step(m, w, parts, inputs, knots, method)
            for lane in range(len(some)):
                if w.status[lane] == RUNNING:
                    _judge(w, method, lane)
                    knot = w.knot[lane]
                    _pass_knots(w, lane, some[lane, LAST_KNOT], knots, knot + 1)
                    has_jumped |= w.knot[lane] > knot
                    w.steps[lane] += 1
                    stops = w.row[lane] - some[lane, FIRST_ROW] + knot - some[lane, FIRST_KNOT]
                    if w.steps[lane] > most_steps * (1 + stops / 50) + stops and w.status[lane] == RUNNING:
                        w.status[lane] = TOO_LONG
                else:
                    w.step[0, lane] = 0.0
        for lane in range(len(some)):
            status[first + lane] = w.status[lane]


@cached_njit(**OPTIONS)
def add_products(rows: Array, runs: np.ndarray, owners: np.ndarray, out: Array, gram: Array) -> None:
    """Add each run's rows of `out` to its owner's normal equations, whose last column is the residual's."""
    size = out.shape[1]
    for run in range(len(runs)):
        sums = gram[owners[run]]
        for row in range(runs[run, FIRST_ROW], runs[run, LAST_ROW]):
            line = out[runs[run, PLACE] + row - runs[run, FIRST_ROW]]
            residual = rows[row, TARGET] - line[0]
            for i in range(size):
                weighted = rows[row, WEIGHT] * (line[i + 1] if i + 1 < size else residual)
                for j in range(i, size - 1):
                    sums[i, j] += weighted * line[j + 1]
                sums[i, size - 1] += weighted * residual
        for i in range(size):
            for j in range(i):
                sums[i, j] = sums[j, i]
