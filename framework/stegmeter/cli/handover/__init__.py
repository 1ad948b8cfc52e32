"""A study as one archive, from which someone else can compute it again."""
