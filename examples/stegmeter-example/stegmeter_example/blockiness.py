import numpy as np

import stegmeter


class Blockiness(stegmeter.Detector):
    """Histograms of the steps between neighbouring pixels, at each of a block's eight columns."""

    name = "blockiness"
    domain = (stegmeter.Jpeg, stegmeter.Pixels)
    classifier = "shrunk_lda"
    bins: int = 6

    def extract(self, image):
        steps = np.abs(np.diff(image.pixels.astype(int)))
        shares = [np.mean(steps[:, phase::8] == size) for phase in range(8) for size in range(self.bins)]
        return np.array(shares, np.float32)
