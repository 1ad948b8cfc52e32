# One Slurm job for each Hydra job. Needs the `slurm` extra, and a workspace that all nodes see.
defaults:
  - submitit_slurm

cpus_per_task: 4
mem_gb: 16
timeout_min: 240
# A job that runs out of time is requeued, and resumes from the cache.
max_num_timeout: 10
# 1 gives each job a GPU, for a network.
gpus_per_node: null
