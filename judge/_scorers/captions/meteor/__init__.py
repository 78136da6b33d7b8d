"""METEOR 1.5 for English, by Michael Denkowski and Alon Lavie (cmu-mtlab/meteor).

The method and the data are theirs. A caption goes through `words`, `matching` lists what each word could
stand for, `alignment` chooses among those, and `scorer` weighs the result. `data` reads the tables.
"""
