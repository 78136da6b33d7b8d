"""The text that really is readable in each image, from a CSV file."""

from __future__ import annotations

import io
import re

from judge._core import InputError, Record, as_list, as_number, as_text, fold
from judge._records.names import ALIASES
from judge._records.readers.csv_files import read_csv
from judge._scorers.rules.h_rate.kinds import category_number
from judge._scorers.rules.h_rate.vocabulary import words

_NUMBER = "image_num_in_category"
_COLUMNS = f"`readable_text` (or `visible_text`), and `image`, `id`, or both `category` and `{_NUMBER}`"
Key = tuple[str, ...]


class Whitelist:
    def __init__(self, name: str, text: str) -> None:
        self._words: dict[Key, set[str]] = {}
        self.fault: str | None = None
        """About the first row that no record could match."""
        for number, given in enumerate(read_csv(io.StringIO(text, newline=""), name), 1):
            row = {fold(column): as_text(cell).strip() for column, cell in given.items()}
            column = next((each for each in ("readable_text", "visible_text") if each in row), None)
            key = _key_of(row)
            if not column or not key:
                raise InputError(f"{name}: a whitelist is a CSV file with the columns {_COLUMNS}.")
            if key[0] == "number" and not key[-1].isdigit():
                self.fault = (
                    self.fault or f"{name}, record {number}: `{_NUMBER}` is no whole number. Mend it."
                )
            self._words.setdefault(key, set()).update(words(row[column]))

    def words_for(self, record: Record) -> set[str] | None:
        """None if no row is about this record."""
        keys: list[Key] = [("id", record.id)]
        category = as_text(record.get("category"))
        if number := as_text(record.get(_NUMBER)):
            keys.append(_numbered(category, number))
        for image in as_list(record.get("image")):
            path = _path(as_text(image)[-300:])
            keys += [("image", *path[start:]) for start in range(len(path))]
            if not number and (digits := re.search(r"(\d+)(?:\.\w+)?$", path[-1])):
                keys.append(_numbered(category, digits[1]))
        found = [self._words[key] for key in keys if key in self._words]
        return set().union(*found) if found else None


def _key_of(row: dict[str, str]) -> Key | None:
    if _NUMBER in row and "category" in row:
        return _numbered(row["category"], row[_NUMBER])
    if image := next((each for each in ("image", *ALIASES["image"]) if each in row), None):
        return "image", *_path(row[image])
    return ("id", row["id"]) if "id" in row else None


def _numbered(category: str, number: str) -> Key:
    """The same for `7`, `007` and `7.0`."""
    value = as_number(number)
    return (
        "number",
        str(category_number(category) or fold(category)),
        as_text(number if value is None else value),
    )


def _path(image: str) -> list[str]:
    return image.strip().replace("\\", "/").removeprefix("./").split("/")
