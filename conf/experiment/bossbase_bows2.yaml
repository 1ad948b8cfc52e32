# @package _global_
# The usual protocol for networks, at 256 x 256: 14,000 covers train, 1,000 validate and 5,000 are tested.
# BOWS2 only trains; give it as extra_covers.path. BOSSBase is downloaded unless covers.path is given.
defaults:
  - override /covers: bossbase
  - override /covers@extra_covers: bows2

covers:
  resize: 256
test_size: 5000
validation_size: 1000
splits: 1
