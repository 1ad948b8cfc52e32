"""Where stegos come from, and covers paired with them."""
