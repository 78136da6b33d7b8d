"""Keeps records that a join or a reshaping has made, so that each pass over them need not make them again."""

import pickle
from collections.abc import Iterable, Iterator, Set

from judge._core import Record, is_blank
from judge._records.spool import Spool


class Made:
    """Like the spool, they lie in a temporary file that only this process sees."""

    def __init__(self, records: Iterable[Record]) -> None:
        self._spool = Spool()
        self.close = self._spool.close
        self.count, self.lacks_ids = 0, False
        for record in records:
            self._spool.append(pickle.dumps((record.id, record.fields, record.find_images)))
            self.count += 1
            self.lacks_ids |= is_blank(record.fields.get("id"))
        self._spool.flush()

    def records(self, numbers: Set[int] | None = None) -> Iterator[Record]:
        """All of them, or those with these numbers, from 1."""
        offset = 0
        for number in range(1, self.count + 1):
            data, offset = self._spool.bytes_at(offset)
            if numbers is None or number in numbers:
                yield Record(*pickle.loads(data))
