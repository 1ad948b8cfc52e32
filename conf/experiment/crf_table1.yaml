# @package _global_
# Table 1 of the CRF paper. BOSSBase is downloaded unless covers.path is given.
defaults:
  - override /covers: bossbase

payload: [0.1, 0.2, 0.3, 0.4, 0.5]
paper: crf_table1
hydra:
  mode: MULTIRUN
  sweeper:
    # The slowest axis comes first, so a detector's cover features are still cached for its next embedder.
    params:
      covers.quality: 75,95
      detector: ccjrm,dctr,gfr,sca_gfr
      embedder: crf,jmipod,juniward,uerd
