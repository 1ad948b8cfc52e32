# ALASKA2 as on Kaggle (Cogranne, Giboulot and Bas, 2020): stego folders lie beside Cover.
defaults:
  - folder
  - _self_

path: ""  # Must be given.
subfolder: Cover
label: ALASKA2
colour: true
