# @package _global_
# Table 1 of the spread-spectrum paper. Give lossless covers, such as UCID, as covers.path.
defaults:
  - override /detector: markov

covers:
  path: ""  # Must be given.
payload: 0.91
splits: 20
paper: ssis_table1
hydra:
  mode: MULTIRUN
  sweeper:
    params:
      embedder: ssis_additive,ssis_multiplicative,ssis_dct_additive,ssis_dct_multiplicative
      detector.order: 1,2
