"""The built-in embedders. Each module is an entry point of its own."""
