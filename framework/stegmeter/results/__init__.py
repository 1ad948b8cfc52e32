"""The result of a cell, its metrics and its statistics."""
