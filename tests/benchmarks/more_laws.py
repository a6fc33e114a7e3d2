"""More laws that no catalogue holds. The search was tuned on TUNING, and never on ASIDE.

more_laws.py tuning|aside [SECONDS [SEED]]
"""

import sys

from laws import Law
from recovery import count

# fmt: off
TUNING = {
    "damped_ramp": Law("a*x*exp(-b*x**2) + c*x", {"x": (-3, 3)}, {"a": (2, 5), "b": (0.5, 1.5), "c": (0.2, 0.8)}),
    "log_wave": Law("a*sin(b*log(x)) + c", {"x": (0.05, 20)}, {"a": (1, 3), "b": (1.5, 3), "c": (-2, 2)}),
    "saturated_growth": Law("a*exp(b*x/(c + x))", {"x": (0, 20)}, {"a": (1, 3), "b": (1, 3), "c": (2, 6)}, noise=0.005),
    "gated_wave": Law("a*cos(b*x)/(1 + c*z**2)", {"x": (0, 6), "z": (-2, 2)}, {"a": (1, 4), "b": (1, 2), "c": (0.5, 2)}),
    "root_sum": Law("a*sqrt(b + x**2) + c*z", {"x": (-4, 4), "z": (0, 3)}, {"a": (1, 3), "b": (0.5, 3), "c": (-2, -0.5)}),
    "log_and_decay": Law("a*log(x) + b*exp(-c*z)*x", {"x": (0.2, 6), "z": (0, 4)}, {"a": (1, 3), "b": (0.5, 2), "c": (0.4, 1.2)}),
    "coupled_rate": Law("a*exp(-b*x*z) + c*x", {"x": (0, 3), "z": (0.2, 3)}, {"a": (2, 6), "b": (0.4, 1.2), "c": (0.2, 1)}),
    "shifted_switch": Law("a*tanh(b*(x - c))*z", {"x": (0, 10), "z": (0.5, 3)}, {"a": (1, 4), "b": (0.5, 1.5), "c": (3, 7)}),
    "double_saturation": Law("a*x*z/((b + x)*(c + z))", {"x": (0.05, 10), "z": (0.05, 10)}, {"a": (5, 20), "b": (0.5, 2), "c": (0.5, 3)}),
    "beat": Law("a*sin(b*t)*exp(-c*t) + d*t", {"t": (0, 8)}, {"a": (1, 3), "b": (2, 4), "c": (0.15, 0.4), "d": (0.1, 0.4)}, rows=60),
    "power_by_input": Law("a*x**(b*z) + c", {"x": (0.3, 3), "z": (0.2, 2)}, {"a": (1, 3), "b": (0.5, 1.2), "c": (-3, 3)}),
    "peak_in_kelvin": Law("a*u*exp(-((T - b)/c)**2)", {"T": (280, 340), "u": (1e-9, 9e-9)}, {"a": (1e9, 4e9), "b": (300, 320), "c": (8, 16)}),
    "rational_peak": Law("a*x**2/(b + x**3) + c", {"x": (0, 8)}, {"a": (3, 9), "b": (1, 6), "c": (0, 2)}),
    "duffing": Law("-a*x - b*x**3 - c*v + d*cos(t)", {"x": (-2, 2), "v": (-2, 2), "t": (0, 12)}, {"a": (0.5, 2), "b": (0.3, 1), "c": (0.2, 0.6), "d": (0.5, 1.5)}),
    "van_der_pol": Law("a*(1 - x**2)*v - b*x", {"x": (-2, 2), "v": (-3, 3)}, {"a": (0.5, 2), "b": (0.5, 2)}),
    "exp_of_wave": Law("a*exp(b*sin(x)) + c*z", {"x": (0, 12), "z": (0, 2)}, {"a": (1, 3), "b": (0.6, 1.6), "c": (0.5, 2)}),
    "log_of_sum": Law("a*log(b + x**2 + c*z)", {"x": (-3, 3), "z": (0, 5)}, {"a": (1, 4), "b": (0.3, 1.5), "c": (0.4, 2)}),
    "ratio_decay": Law("a*exp(-b*x/z) + c", {"x": (0, 5), "z": (0.5, 4)}, {"a": (2, 6), "b": (0.5, 1.5), "c": (0.5, 2)}),
    "rise_and_root": Law("a*(1 - exp(-b*t))/sqrt(c + t)", {"t": (0, 20)}, {"a": (2, 6), "b": (0.6, 2), "c": (0.5, 3)}, noise=0.005),
    "sigmoid_and_square": Law("a/(1 + exp(-b*x)) + c*z**2", {"x": (-5, 5), "z": (-2, 2), "w": (0, 1)}, {"a": (2, 6), "b": (0.8, 2), "c": (0.3, 1)}),
    "two_input_wave": Law("a*sin(b*x + c*z)", {"x": (0, 4), "z": (0, 3)}, {"a": (1, 3), "b": (1, 2), "c": (0.5, 1.5)}),
    "swelling_wave": Law("a*sqrt(x)*cos(b*x) + c", {"x": (0, 10)}, {"a": (1, 3), "b": (1, 2.5), "c": (-2, 2)}, rows=50),
    "short_series": Law("a*x*exp(-b*x**2)", {"x": (0.1, 3)}, {"a": (2, 6), "b": (0.3, 1)}, 50, 6, 0.02),
    "four_inputs": Law("a*x*z/(b + w) + c*sqrt(u)", {"x": (0.5, 3), "z": (0.5, 3), "w": (0, 5), "u": (0, 9)}, {"a": (1, 4), "b": (0.5, 2), "c": (0.5, 2)}),
    "peak_on_wave": Law("a/(1 + (x - b)**2) + c*sin(x)", {"x": (0, 12)}, {"a": (2, 5), "b": (4, 8), "c": (0.4, 1.2)}, rows=50),
    "power_and_rise": Law("a*x**b + c*(1 - exp(-d*z))", {"x": (0.2, 5), "z": (0, 6)}, {"a": (1, 2), "b": (0.5, 1.5), "c": (2, 5), "d": (0.5, 1.5)}),
    "switched_wave": Law("a*sin(b*x)/(1 + exp(c - z)) + d*x", {"x": (0, 6), "z": (0, 10)}, {"a": (1, 3), "b": (1.5, 3), "c": (3, 7), "d": (0.2, 0.6)}, rows=60),
    "peak_and_decay": Law("a*exp(-((x - b)/c)**2) + d*exp(-z)", {"x": (0, 10), "z": (0, 3)}, {"a": (2, 5), "b": (3, 7), "c": (0.8, 2), "d": (1, 4)}, rows=50),
    "log_quotient": Law("a*log(1 + b*x/z) + c", {"x": (0, 8), "z": (0.3, 4)}, {"a": (1, 4), "b": (0.5, 3), "c": (1, 3)}),
    "wave_over_sum": Law("a*x/(b + sin(c*x)**2)", {"x": (0, 8)}, {"a": (1, 3), "b": (0.5, 1.5), "c": (0.8, 1.6)}, rows=60),
    "nested_root": Law("a*tanh(b*sqrt(x)) - c*x*z", {"x": (0, 9), "z": (0, 2)}, {"a": (3, 7), "b": (0.6, 1.4), "c": (0.1, 0.4)}),
    "inverse_cube": Law("a*exp(-b/x)/x**3 + c", {"x": (0.1, 5)}, {"a": (2, 9), "b": (1.5, 4), "c": (0.1, 0.5)}),
    "three_terms": Law("a*x**2*z + b*exp(-c*w) + d*log(z)", {"x": (-2, 2), "z": (0.2, 3), "w": (0, 4)}, {"a": (0.3, 1), "b": (2, 6), "c": (0.6, 1.5), "d": (0.8, 2)}),
    "decay_of_power": Law("a*z*exp(-b*x**2/z) + c", {"x": (-3, 3), "z": (0.5, 4)}, {"a": (1, 3), "b": (0.4, 1.2), "c": (-1, 1)}),
}

ASIDE = {
    "screened_root": Law("a*exp(-b*x)/sqrt(x) + c", {"x": (0.1, 6)}, {"a": (2, 6), "b": (0.3, 1), "c": (0.5, 2)}),
    "cosine_well": Law("a*cos(b*x) + c*x**2", {"x": (-4, 4)}, {"a": (1, 3), "b": (1.5, 3), "c": (0.2, 0.6)}, rows=50),
    "inhibited_power": Law("a*x**b*exp(-c*z**2)", {"x": (0.2, 6), "z": (-2, 2)}, {"a": (1, 4), "b": (0.5, 1.6), "c": (0.3, 1)}),
    "log_saturation": Law("a*log(x)/(b + z) + c*z", {"x": (0.2, 20), "z": (0, 5)}, {"a": (2, 6), "b": (0.5, 2), "c": (0.3, 1)}),
    "switch_and_decay": Law("a*tanh(b*x) + c*exp(-d*z)", {"x": (-3, 3), "z": (0, 5)}, {"a": (1, 3), "b": (0.7, 2), "c": (2, 5), "d": (0.4, 1.2)}),
    "moving_peak": Law("a*exp(-b*(x - c*z)**2)", {"x": (0, 6), "z": (0.5, 3)}, {"a": (2, 5), "b": (0.3, 0.9), "c": (1, 2)}, rows=60),
    "root_wave": Law("a*sin(b*sqrt(t))/(c + t)", {"t": (0, 25)}, {"a": (3, 8), "b": (2, 3.5), "c": (2, 6)}, rows=60),
    "activated_flux": Law("a*x*exp(-b/T)/(c + x)", {"x": (0.1, 10), "T": (280, 360)}, {"a": (1e3, 5e3), "b": (1500, 2500), "c": (0.5, 3)}),
    "pendulum": Law("-a*sin(x) - b*v*abs(v)", {"x": (-3, 3), "v": (-2, 2)}, {"a": (2, 9), "b": (0.4, 1.5)}),
    "quadrature": Law("a*x/sqrt(b + x**2 + c*z**2)", {"x": (-4, 4), "z": (0, 3)}, {"a": (1, 4), "b": (0.5, 2), "c": (0.5, 2)}),
    "harvested_growth": Law("a*n - b*n**2 - c*n*p/(d + n)", {"n": (0.1, 8), "p": (0, 4)}, {"a": (1, 2), "b": (0.1, 0.3), "c": (0.8, 2), "d": (0.5, 2)}),
    "log_rise_decay": Law("a*log(1 + b*t)*exp(-c*t)", {"t": (0, 15)}, {"a": (1, 4), "b": (1.5, 5), "c": (0.15, 0.4)}, noise=0.005),
    "modulated_decay": Law("a*exp(-b*t)*(1 + c*sin(z))", {"t": (0, 5), "z": (0, 10), "w": (1, 2)}, {"a": (2, 6), "b": (0.3, 0.9), "c": (0.3, 0.8)}),
    "sparse_ratio": Law("a*sqrt(x)/(1 + b*x**2)", {"x": (0.1, 5)}, {"a": (2, 6), "b": (0.2, 1)}, 50, 7, 0.02),
    "step_on_slope": Law("a/(1 + exp(b - x)) + c*x", {"x": (0, 16)}, {"a": (3, 7), "b": (5, 10), "c": (0.1, 0.5)}),
    "crossed_inputs": Law("a*x*z**2 + b*sin(c*w)", {"x": (-2, 2), "z": (0, 2), "w": (0, 6)}, {"a": (0.5, 1.5), "b": (1, 3), "c": (1, 2)}),
}
# fmt: on

if __name__ == "__main__":
    suite, seconds, seed = [*sys.argv[1:], *["tuning", "15", "0"][len(sys.argv) - 1 :]]
    laws = {"tuning": TUNING, "aside": ASIDE}[suite]
    print(f"{suite}: {count(laws, float(seconds), int(seed))} of {len(laws)}")
