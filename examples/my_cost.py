import stegmeter


class Busy(stegmeter.CostEmbedder):
    """Make changes cheap in busy blocks and finely quantised modes."""

    name = "busy"
    domain = stegmeter.Jpeg
    floor: float = 1.0

    def costs(self, image):
        energy = abs(image.values * image.table).sum(axis=(2, 3), keepdims=True)
        return image.table / (energy + self.floor)


@stegmeter.hookimpl
def stegmeter_embedders():
    return [Busy]
