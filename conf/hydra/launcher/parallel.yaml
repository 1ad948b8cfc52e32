# Jobs side by side on this machine, which share its cores. Needs the `joblib` extra.
defaults:
  - joblib

n_jobs: 2
