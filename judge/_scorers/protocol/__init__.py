"""Scores by a rubric that is a protocol: a benchmark's own procedure, or a comparison of two answers.

`fields` completes the input, and `pairs` makes pairs of it. `polling` collects the votes, and
`replies` reads each reply twice, as judge does and as the paper's script does. `grading` turns those readings
into numbers, for the metrics that `metrics` declares. `notes` says where a run differs from
the paper's.
"""
