# Real random messages, by syndrome-trellis coding with this constraint height (7 to 12).
height: 10
