# BOWS2 (Bas and Furon, 2008): 10,000 PGM files, in a folder or one below it.
defaults:
  - folder
  - _self_

path: ""  # Must be given.
recursive: true
label: BOWS2
