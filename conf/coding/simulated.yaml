# Changes are drawn at the rate-distortion bound.
height: null
