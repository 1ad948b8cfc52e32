"""Finding, identifying and checking plugins."""
