# @package _global_
# A first sweep, on covers that need no download.
payload: [0.2, 0.5, 1.0]
hydra:
  mode: MULTIRUN
  sweeper:
    params:
      embedder: uerd,juniward
