"""Detection metrics of one split's scores."""

import numpy as np

from stegmeter.core.arrays import Array

# The false-alarm rates at which a result keeps its ROC curve.
ROC_GRID = np.linspace(0, 1, 101)


def roc(cover_scores: Array, stego_scores: Array) -> tuple[Array, Array]:
    """Return false-alarm and detection rates. Tied scores give one diagonal step."""
    # scikit-learn has this, but importing its metrics takes a third of a short run's start.
    thresholds = np.unique(np.concatenate([cover_scores, stego_scores]))[::-1]

    def rates(scores: Array) -> Array:
        alarms = len(scores) - np.searchsorted(np.sort(scores), thresholds)
        return np.append(0, alarms / len(scores))

    return rates(cover_scores), rates(stego_scores)


def detection_metrics(cover_scores: Array, stego_scores: Array) -> dict[str, float]:
    """Return every metric but the interval. A score above 0 is an alarm.

    >>> detection_metrics(np.array([-1.0, 1.0]), np.array([2.0, 3.0]))["P_E"]
    0.25
    """
    false_alarm, missed = float(np.mean(cover_scores > 0)), float(np.mean(stego_scores <= 0))
    false_alarms, detections = roc(cover_scores, stego_scores)
    area = float(np.trapezoid(detections, false_alarms))
    return {
        "P_E": (false_alarm + missed) / 2,
        "P_E_min": float((false_alarms + 1 - detections).min() / 2),
        "P_FA": false_alarm,
        "P_MD": missed,
        "P_D": 1 - missed,
        "accuracy": 1 - (false_alarm + missed) / 2,
        "AUC": area,
        "weighted_AUC": (area + _area_below(false_alarms, detections, 0.4)) / 1.4,
        "P_MD_at_FA5": 1 - float(np.interp(0.05, false_alarms, detections)),
        "P_FA_at_D50": _first_reaching(false_alarms, detections, 0.5),
    }


def _first_reaching(false_alarms: Array, detections: Array, level: float) -> float:
    """The lowest false-alarm rate with this detection rate."""
    end = int(np.searchsorted(detections, level))
    return float(np.interp(level, detections[end - 1 : end + 1], false_alarms[end - 1 : end + 1]))


def _area_below(false_alarms: Array, detections: Array, level: float) -> float:
    """The part of the area under the curve that lies below a detection rate."""
    below = detections < level
    x = np.concatenate([false_alarms[below], [_first_reaching(false_alarms, detections, level), 1]])
    return float(np.trapezoid(np.concatenate([detections[below], [level, level]]), x))
