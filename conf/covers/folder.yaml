# A folder or a zip archive of images. Unset: the demo set or, for test_covers and extra_covers, those of covers.
path: null
# A zip archive to download once, if no path is given.
url: null
# The folder inside the path that holds the covers.
subfolder: ""
# Also take the images in subfolders.
recursive: false
# A text file that lists the files to use, one to a line.
names: null
# [START,END] from 0 to 1: a slice by a hash of the picture, which no seed changes.
part: null
# Use all three planes.
colour: false
# For a JPEG embedder: lossless covers are compressed at this quality (unset: 75), and JPEG covers selected by it.
quality: null
# Lossless covers only: scale the shorter side to this length, then cut out a central square of this side.
resize: null
crop: null
# Use only this many covers, drawn by the seed.
limit: null
# The set's name in reports. Unset: the folder's.
label: null
