"""A model's ten-constant body on LLM-SR's oscillator1: Wheeler's whole path against LLM-SR's BFGS.

    python tests/benchmarks/llm.py PATH/TO/oscillator1

Wheeler's time covers reading the reply, tracing it and fitting it on all rows as `submit` does. LLM-SR's
covers one BFGS from ones, as its specifications have it. Both run on one thread; each time is a median of 5.
"""

import statistics
import sys
import time

import numpy as np
from scipy.optimize import minimize
from threadpoolctl import threadpool_limits

from wheeler.api.objective import build_evaluator
from wheeler.data import read_table, select
from wheeler.fitting.effort import PROPOSED
from wheeler.llm.question import Question
from wheeler.llm.reading import Reader
from wheeler.runs.options import Statement

BODIES = {
    "polynomial": "p[0]*x + p[1]*v + p[2]*x**2 + p[3]*v**2 + p[4]*x*v + p[5]*x**3 + p[6]*v**3"
    " + p[7]*x**2*v + p[8]*x*v**2 + p[9]",
    "driven": "-p[0]*x - p[1]*v - p[2]*x**3 - p[3]*v**3 + p[4]*np.sin(p[5]*x) + p[6]*np.cos(p[7]*v)"
    " + p[8]*x*v + p[9]",
    "friction": "-p[0]*x - p[1]*x**3 - p[2]*np.tanh(p[3]*v) - p[4]*v*np.abs(v) + p[5]*x*np.exp(-p[6]*x**2)"
    " + p[7]*x*v + p[8]*v + p[9]",
}


def timed(job, *args):
    job(*args)
    seconds = []
    for _ in range(5):
        began = time.process_time()
        loss = job(*args)
        seconds.append(time.process_time() - began)
    return statistics.median(seconds), loss


def main(folder):
    data = select(read_table(folder))
    reader, evaluator = Reader(Question(data, Statement())), build_evaluator(data, "mse")

    def with_wheeler(source):
        [form] = reader.offers(source)
        assert len(form.constants) == 10
        return -evaluator.evaluate(form, PROPOSED).scores[0]

    def with_bfgs(source):
        scope = {"np": np}
        exec(source, scope)
        return minimize(lambda p: np.mean((scope["equation"](*data.X.T, p) - data.y) ** 2), np.ones(10)).fun

    print(f"{'body':12}{'method':22}{'ms':>7}{'ratio':>7}{'MSE':>10}")
    for name, body in BODIES.items():
        source = f"def equation(x, v, p):\n    return {body}"
        results = {
            "BFGS": timed(with_bfgs, source),
            "Wheeler": timed(with_wheeler, source),
        }
        for method, (seconds, loss) in results.items():
            print(f"{name:12}{method:22}{1e3 * seconds:7.1f}{results['BFGS'][0] / seconds:7.1f}{loss:10.1e}")


if __name__ == "__main__":
    with threadpool_limits(1):
        main(sys.argv[1])
