"""The built-in classifiers: scikit-learn estimators that know about cover-stego pairs."""
