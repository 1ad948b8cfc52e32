"""Hydra: from the keys on the command line to jobs under a launcher."""
