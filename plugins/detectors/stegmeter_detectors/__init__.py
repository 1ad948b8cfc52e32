"""The built-in detectors and classifiers. Each module is an entry point of its own."""
