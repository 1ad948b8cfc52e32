"""The `stegmeter` command."""
