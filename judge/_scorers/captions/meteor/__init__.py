"""METEOR 1.5 for English, by Michael Denkowski and Alon Lavie (cmu-mtlab/meteor).

The method and the data are theirs. `data` reads the tables and splits a caption into words, `matching` aligns
those with a reference's, and `scorer` weighs the result.
"""
