# @package _global_
# The pixel embedders under SRM. BOSSBase is downloaded unless covers.path is given.
defaults:
  - override /covers: bossbase
  - override /detector: srm

payload: [0.1, 0.2, 0.4]
hydra:
  mode: MULTIRUN
  sweeper:
    params:
      embedder: hill,mipod,suniward,wow,lsbm
