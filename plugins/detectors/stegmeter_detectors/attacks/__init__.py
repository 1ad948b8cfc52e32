"""Attacks: detectors of one feature, which need no training."""
