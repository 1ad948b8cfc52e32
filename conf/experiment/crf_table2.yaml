# @package _global_
# Table 2 of the CRF paper. Give ALASKAv2's grey 512 x 512 JPEG folders: covers.path=QF75_FOLDER,QF95_FOLDER.
covers:
  path: ""  # Must be given.
  limit: 10000
payload: [0.1, 0.2, 0.3, 0.4, 0.5]
paper: crf_table2
hydra:
  mode: MULTIRUN
  sweeper:
    params:
      detector: ccjrm,dctr,gfr,sca_gfr
      embedder: crf,jmipod,juniward,uerd
