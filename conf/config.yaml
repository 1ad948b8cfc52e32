defaults:
  - _self_
  # The options of the next three groups come from the plugins. A detector names its usual classifier.
  - classifier: fld_ensemble
  - embedder: juniward
  - detector: dctr
  - coding: simulated
  - covers: folder
  - covers@test_covers: folder
  - experiment: null
  - override hydra/job_logging: none
  - override hydra/hydra_logging: none

# Bits per non-zero AC coefficient (JPEG) or per pixel: a number or a list. 0 is the control.
payload: 0.4
# Random half splits by cover, the same in every cell.
splits: 10
seed: 0
# Processes. By default every usable core, as far as memory allows.
workers: null
workspace: ./stegmeter-workspace
# The cache's size limit, in gigabytes.
cache_gb: 20
# Print the cells and their estimated cost, and compute nothing.
dry_run: false
# Put a paper's figures beside the results: crf_table1, crf_table2 or ssis_table1.
paper: null

hydra:
  job:
    name: stegmeter
    chdir: false
  run:
    dir: ${user_path:${workspace}}/logs/${now:%Y-%m-%d_%H-%M-%S_%f}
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
