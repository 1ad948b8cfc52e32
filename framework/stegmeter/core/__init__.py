"""Computation on one image: its values, the plugin contract, the simulator and the trellis."""
