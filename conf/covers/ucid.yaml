# UCID v2 (Schaefer and Stich, 2004): colour TIFF files, in a folder or one below it.
defaults:
  - folder
  - _self_

path: ""  # Must be given.
recursive: true
label: UCID
