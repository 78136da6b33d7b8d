"""Only whole images get through, known by their digest."""

import base64
import hashlib
import io
import json

import PIL.Image
import pytest

from judge._core import RecordError
from judge._records import Selection, find_images, limits, read


def picture(kind="PNG", mode="RGB"):
    buffer = io.BytesIO()
    PIL.Image.linear_gradient("L").resize((64, 48)).convert(mode).save(buffer, kind)
    return buffer.getvalue()


PNG = picture()
BASE64 = base64.b64encode(PNG).decode()
URL = f"data:image/png;base64,{BASE64}"
DIGEST = f"sha256:{hashlib.sha256(PNG).hexdigest()}"


def only_record(source, **selection):
    with read(source, Selection(**selection)) as dataset:
        [record] = dataset
    return record


def test_paths_are_relative_to_the_file_that_names_them(tmp_path):
    (tmp_path / "set/sub").mkdir(parents=True)
    (tmp_path / "set/sub/a.jpg").write_bytes(PNG)
    (tmp_path / "set/in.jsonl").write_text(json.dumps({"id": 1, "image_file": "sub\\a.jpg"}))
    for record in (
        only_record(tmp_path / "set/in.jsonl"),
        only_record([{"id": 1}], join=tmp_path / "set/in.jsonl"),
    ):
        [image] = record.images()
        assert (image.digest, image.size, image.url()) == (DIGEST, (64, 48), URL)


@pytest.mark.parametrize(
    "cell",
    [URL, BASE64, BASE64.rstrip("="), base64.encodebytes(PNG).decode(), PNG, {"bytes": PNG, "path": "a.png"}],
    ids=["url", "base64", "unpadded", "wrapped", "bytes", "datasets"],
)
def test_inline_images_leave_the_fields(cell):
    record = only_record([{"image_file": cell, "thumbnail": cell}])
    assert record.fields == {"image_file": DIGEST, "image": DIGEST, "thumbnail": DIGEST}
    assert [image.url() for image in record.images()] == [URL]


def test_nested_list_with_a_url_and_a_pillow_image():
    link = "https://example.com/a.png"
    record = only_record(
        [{"doc": {"all": [link, PIL.Image.open(io.BytesIO(PNG))]}}], map={"image": "doc.all"}
    )
    first, second = record.images()
    assert (first.digest, first.url(), second.size) == (link, link, (64, 48))
    assert record.fields == {"doc": {"all": [link, second.digest]}, "image": [link, second.digest]}


def test_long_text_is_not_taken_for_an_image():
    row = {"genes": "ACGT" * 200, "note": "data:1,2"}
    assert only_record([row]).fields == row


@pytest.mark.parametrize(("kind", "mode"), [("BMP", "RGB"), ("TIFF", "CMYK"), ("GIF", "P")])
def test_rare_formats_are_sent_as_png(tmp_path, kind, mode):
    [image] = find_images(base64.b64encode(picture(kind, mode)).decode(), tmp_path)
    assert image.url().startswith("data:image/png;base64,iVBOR")


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (None, "was not found"),
        (b"KEY=secret", "is not an image"),
        (PNG[:-60], "is damaged"),
        (picture("JPEG")[:-40], "is damaged"),
    ],
    ids=["missing", "text", "png", "jpeg"],
)
def test_a_bad_image_fails_with_a_stable_reason(tmp_path, content, message):
    if content:
        (tmp_path / "a.png").write_bytes(content)
    (tmp_path / "in.csv").write_text("image\na.png\n")
    record = only_record(tmp_path / "in.csv")
    with pytest.raises(RecordError, match=f"^image a.png {message}") as error:
        record.images()
    assert str(tmp_path) not in str(error.value)


@pytest.mark.parametrize("cell", [7, ".", "a\0b", "x" * 5000 + ".png", URL[:-90], "data:text/plain,hi"])
def test_odd_cells_fail_their_record(tmp_path, cell):
    with pytest.raises(RecordError):
        find_images(cell, tmp_path)


@pytest.mark.parametrize(("limit", "message"), [("MAX_IMAGE", "larger than"), ("MAX_PIXELS", "pixels")])
def test_limits(tmp_path, monkeypatch, limit, message):
    monkeypatch.setattr(limits, limit, 50)
    with pytest.raises(RecordError, match=message):
        find_images(URL, tmp_path)


def test_a_file_is_checked_once_and_again_if_it_changes(tmp_path):
    (tmp_path / "a").write_bytes(PNG)
    [image] = find_images("a", tmp_path)
    assert find_images("a", tmp_path)[0] is image
    (tmp_path / "a").write_bytes(picture("JPEG"))
    with pytest.raises(RecordError, match="changed during the run"):
        image.url()
    assert find_images("a", tmp_path)[0].url().startswith("data:image/jpeg")
