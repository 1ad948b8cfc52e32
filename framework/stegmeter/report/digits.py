"""Figures as tables print them."""

import numpy as np

from stegmeter.report.cells import Cell, payload_text
from stegmeter.report.document import SecurePayload
from stegmeter.report.table import Value
from stegmeter.results.statistics import Estimate

_MOST_DECIMALS = 6


def percent(fraction: float) -> str:
    """Return a rate in percent."""
    return f"{100 * fraction:.2f}"


def interval(estimate: Estimate) -> str:
    """Return a rate's interval in percent."""
    return f"({100 * estimate.low:.1f}-{100 * estimate.high:.1f})"


def points(fraction: float, decimals: int) -> str:
    """Return a difference in points, with more decimals where it would read as zero.

    >>> points(0.0123, 1), points(0.0003, 1), points(-1e-18, 1)
    ('+1.2', '+0.03', '0.0')
    """
    for shown in range(decimals, _MOST_DECIMALS + 1):
        if round(100 * fraction, shown):
            return f"{100 * fraction:+.{shown}f}"
    return f"{0:.{decimals}f}"


def significant_digits(number: float) -> str:
    """Return three digits, without an exponent.

    >>> significant_digits(0.0000213912), significant_digits(0.5), significant_digits(1234.5)
    ('0.0000214', '0.500', '1230')
    """
    if number == 0:
        return "0"
    rounded = float(f"{number:.3g}")
    decimals = 2 - int(np.floor(np.log10(abs(rounded))))
    return f"{rounded:.{max(decimals, 0)}f}"


def crossing(found: SecurePayload, curve: list[Cell], p_e: float) -> Value:
    """Return a secure payload with its interval, or the side of the measured payloads on which it lies."""
    first, last = curve[0].result, curve[-1].result
    if found.value is not None:
        text = significant_digits(found.value)
    elif first.p_e < p_e:
        text = f"below {payload_text(first.payload)}"
    else:
        text = f"above {payload_text(last.payload)}"

    if found.low is not None and found.high is not None:
        return Value(text, (f"({significant_digits(found.low)} to {significant_digits(found.high)})",))
    if found.low is not None:
        return Value(text, (f"(at least {significant_digits(found.low)})",))
    if found.high is not None:
        return Value(text, (f"(at most {significant_digits(found.high)})",))
    certain = first.p_e_high < p_e or first.p_e_low > p_e
    return Value(text, () if certain else ("(no bound)",))
