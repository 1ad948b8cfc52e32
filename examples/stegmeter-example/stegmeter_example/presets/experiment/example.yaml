# @package _global_
# The example's plugins beside built-in ones. DCTR's 8,000 features get the ensemble, its usual classifier.
payload: [0.5, 1.0]
splits: 2
hydra:
  mode: MULTIRUN
  sweeper:
    params:
      embedder: magnitude,uerd
      detector: blockiness,dctr
