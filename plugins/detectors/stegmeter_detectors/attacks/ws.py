"""WS: the weighted stego image."""

from pydantic import FiniteFloat

import stegmeter
from stegmeter import Array, Pixels, kernel
from stegmeter_detectors.attacks.estimator import PayloadEstimator

# Added to each variance, so that flat regions do not take all the weight.
_MODERATION = 5


class Ws(PayloadEstimator):
    """Estimates the payload of LSB replacement from how each pixel's parity follows its prediction error.

    Parameters
    ----------
    threshold : float
        The largest estimate that passes for a cover. It is raised for images under 256 x 256.
    """

    name = "ws"
    citation = (
        "A. Ker and R. Böhme, Revisiting weighted stego-image steganalysis, "
        "SPIE Security, Forensics, Steganography, and Watermarking of Multimedia Contents, 2008"
    )
    threshold: FiniteFloat = 0.1

    def statistic(self, image: Pixels) -> float:
        return _estimate(image.values)


@kernel
def _estimate(pixels: Array) -> float:
    weighted = total = 0.0
    for y in range(pixels.shape[0] - 2):
        above, row, below = pixels[y], pixels[y + 1], pixels[y + 2]
        for x in range(pixels.shape[1] - 2):
            centre = float(row[x + 1])
            sides = float(above[x + 1] + row[x] + row[x + 2] + below[x + 1])
            corners = float(above[x] + above[x + 2] + below[x] + below[x + 2])
            squares = 0.0
            for i in range(3):
                squares += float(above[x + i]) ** 2 + float(row[x + i]) ** 2 + float(below[x + i]) ** 2
            variance = squares * (1 / 9) - ((centre + sides + corners) * (1 / 9)) ** 2
            weight = 1 / (_MODERATION + variance)
            error = centre - (2 * sides - corners) / 4
            weighted += weight * (error if row[x + 1] & 1 else -error)
            total += weight
    return 2 * weighted / total if total else 0.0


@stegmeter.hookimpl
def stegmeter_detectors() -> list[type]:
    return [Ws]
