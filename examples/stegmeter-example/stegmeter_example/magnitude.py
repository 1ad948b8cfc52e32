import numpy as np

import stegmeter


class Magnitude(stegmeter.CostEmbedder):
    """Large coefficients are cheap to change, and cheaper still to shrink."""

    name = "magnitude"
    domain = stegmeter.Jpeg
    growth_penalty: float = 1.2

    def costs(self, image):
        base = image.table / (np.abs(image.values) + 0.1)
        plus = np.where(image.values >= 0, self.growth_penalty, 1) * base
        minus = np.where(image.values <= 0, self.growth_penalty, 1) * base
        return plus, minus
