"""What the commands that read runs share. Each idea is defined once.

`Scores` holds runs as columns, `Matching` says which records are the same, `Figure` is a metric's value for some
of them, and `Gate` holds it against a limit.
"""
