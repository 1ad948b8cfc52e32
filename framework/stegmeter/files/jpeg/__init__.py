"""JPEG files to coefficients and back. Sections and tables are those of ITU-T T.81."""
