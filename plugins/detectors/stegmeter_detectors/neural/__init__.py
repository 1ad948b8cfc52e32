"""Neural detectors. PyTorch is imported only when one of them is used."""

from stegmeter_detectors.neural.base import NetworkDetector as NetworkDetector
from stegmeter_detectors.neural.recipe import Recipe as Recipe
