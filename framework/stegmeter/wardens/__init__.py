"""Detectors as things that are trained, tested, saved and asked about suspect images."""
