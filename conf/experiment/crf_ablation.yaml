# @package _global_
# What each part of CRF adds. BOSSBase is downloaded unless covers.path is given.
defaults:
  - override /covers: bossbase
  - override /embedder: crf
  - override /detector: gfr

hydra:
  mode: MULTIRUN
  sweeper:
    params:
      embedder.smoothing: true,false
      embedder.correlations: true,false
      embedder.weights: all,none
