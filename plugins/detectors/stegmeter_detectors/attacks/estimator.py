"""What the estimators of the payload of LSB replacement share."""

import math

import stegmeter
from stegmeter import Pixels

# In larger images the error is mostly the content's. In smaller ones it grows as sampling noise does.
_LARGE = 256 * 256


class PayloadEstimator(stegmeter.Attack):
    """An attack whose statistic is the payload of LSB replacement in bits per pixel, with an error of either sign."""

    domain = Pixels

    def limit(self, image: Pixels) -> float:
        return self.threshold * math.sqrt(max(_LARGE / image.values.size, 1))

    def obstacle(self, image: Pixels) -> str | None:
        if self.threshold < 1 <= self.limit(image):
            return "it is so small that the estimate's error may exceed a full payload"
        return None

    def payload(self, statistic: float) -> float:
        return min(max(statistic, 0.0), 1.0)
