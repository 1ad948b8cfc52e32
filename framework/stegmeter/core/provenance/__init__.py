"""What running code depends on: its sources, the values that it names, and what it reads. None of it computes."""
