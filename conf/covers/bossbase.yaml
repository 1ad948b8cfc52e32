# BOSSBase 1.01 (Bas, Filler and Pevný, 2011): 10,000 PGM files. covers.path uses a copy of your own.
defaults:
  - folder
  - _self_

url: https://dde.binghamton.edu/download/ImageDB/BOSSbase_1.01.zip
