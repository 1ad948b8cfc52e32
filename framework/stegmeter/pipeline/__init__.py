"""Covers to stegos to features to scores, in parallel and through the cache."""
