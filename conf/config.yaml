defaults:
  # payload, splits, seed and the other plain keys. docs/running.md explains them, and `--cfg job` shows them.
  - settings
  - _self_
  # The options of the next four groups come from the plugins. A detector names its usual classifier.
  - classifier: fld_ensemble
  - embedder: juniward
  - test_embedder: null
  - detector: dctr
  - coding: simulated
  - covers: folder
  - covers@test_covers: folder
  - covers@extra_covers: folder
  - experiment: null
  - override hydra/job_logging: file
  - override hydra/hydra_logging: none

hydra:
  job:
    name: stegmeter
    chdir: false
  run:
    dir: ${workspace}/logs/${now:%Y-%m-%d_%H-%M-%S_%f}
  sweep:
    dir: ${hydra.run.dir}
  help:
    template: |
      usage: stegmeter run [-p PLUGIN.py] [-m] [KEY=VALUE ...]

      Measure detection error. With -m, values separated by commas make a sweep:

        stegmeter run -m embedder=crf,uerd detector=dctr,gfr 'payload=[0.1,0.2,0.4]' covers.path=BOSSbase

      == Choices (GROUP=OPTION) ==

      $APP_CONFIG_GROUPS
      == Keys and their values (KEY=VALUE) ==

      $CONFIG
      `stegmeter plugins` lists every plugin's parameters, and --hydra-help Hydra's own flags.
