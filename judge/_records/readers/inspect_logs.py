"""Inspect's logs: a `.eval` file is a zip archive with a JSON file for each sample."""

import json
import re
import struct
import zipfile
import zlib
from collections.abc import Iterator
from typing import IO, Any

from judge._core import InputError, missing_extra
from judge._json import Json
from judge._records import limits
from judge._records.values import plain

_ZSTD = 93
_BULK = ("events", "events_data", "attachments", "timelines")
"""The transcript of the run, which repeats the messages many times over."""
_ATTACHED = "attachment://"


def is_archive(stream: IO[bytes]) -> bool:
    try:
        with zipfile.ZipFile(stream) as archive:
            return not {"header.json", "_journal/start.json"}.isdisjoint(archive.namelist())
    except zipfile.BadZipFile:
        return False


def is_log(document: Json) -> bool:
    return isinstance(document.get("eval"), dict) and isinstance(document.get("samples"), list)


def read_archive(stream: IO[bytes], name: str) -> Iterator[Json]:
    """The samples by epoch and id, as a JSON log has them. The archive has them in the order they finished."""
    with zipfile.ZipFile(stream) as archive:
        # A sample that was run again is written again, under the same name.
        members = {info.filename: info for info in archive.infolist()}
        for member in sorted(filter(re.compile(r"samples/.+\.json").fullmatch, members), key=_order):
            if members[member].file_size > limits.MAX_RECORD:
                raise InputError(f"{name}, {member}: {limits.RECORD_TOO_LARGE}.")
            try:
                yield sample_row(plain(json.loads(_unpack(archive, stream, members[member], name))))
            except (ValueError, RecursionError, RuntimeError, zipfile.BadZipFile, zlib.error) as error:
                raise InputError(f"{name}, {member}: it is damaged ({error}). Copy the log again.") from None


def _order(member: str) -> tuple[str, str]:
    sample, _, epoch = member.removeprefix("samples/").removesuffix(".json").rpartition("_epoch_")
    return epoch.zfill(20), sample.zfill(20) if sample.isdigit() else sample


def _unpack(archive: zipfile.ZipFile, stream: IO[bytes], info: zipfile.ZipInfo, name: str) -> bytes:
    if info.compress_type != _ZSTD or hasattr(zipfile, "ZIP_ZSTANDARD"):
        return archive.read(info)
    try:
        import zstandard
    except ImportError:
        raise missing_extra("inspect", f"Reading {name}, which is compressed with zstd,") from None
    # The header has the lengths of the name and the extra field here, and the data follows those two.
    stream.seek(info.header_offset + 26)
    stream.seek(sum(struct.unpack("<HH", stream.read(4))), 1)
    frames = zstandard.ZstdDecompressor().stream_reader(
        stream.read(info.compress_size), read_across_frames=True
    )
    try:
        data: bytes = frames.read(info.file_size)
    except zstandard.ZstdError as error:
        raise ValueError(error) from None
    if zlib.crc32(data) != info.CRC:
        raise ValueError("its checksum differs")
    return data


def sample_row(sample: Any) -> Json:
    """A sample without its transcript, and with its attachments in their places."""
    if not isinstance(sample, dict):
        raise ValueError("a sample is not an object")
    attachments = sample.get("attachments") or {}

    def resolved(value: Any) -> Any:
        if isinstance(value, str):
            return (
                attachments.get(value.removeprefix(_ATTACHED), value)
                if value.startswith(_ATTACHED)
                else value
            )
        if isinstance(value, dict):
            return {key: resolved(item) for key, item in value.items()}
        return list(map(resolved, value)) if isinstance(value, list) else value

    return {key: resolved(value) for key, value in sample.items() if key not in _BULK}
