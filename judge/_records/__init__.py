"""Files, dicts and DataFrames in, Records out.

A row travels: `inputs` picks one of the `readers`, which gives dicts of plain `values`. These wait in a `spool`.
Once all of a file's columns are known, `matching` says which is which field, with the help of other tools'
`layouts`. `fields` then turns each row into a Record, by the `conversions`: `answers` takes the model's answer
out of what surrounds it, and `conversations` reads chat turns. `join` adds the columns of other files, and
`turns` may split a conversation. `single` takes one dict to a Record without the spool.
"""

from judge._records.dataset import Dataset, Source, read
from judge._records.images import find_images
from judge._records.join import Join
from judge._records.selection import Selection
from judge._records.single import RecordReader

__all__ = ["Dataset", "Join", "RecordReader", "Selection", "Source", "find_images", "read"]
