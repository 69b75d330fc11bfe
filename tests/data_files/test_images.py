import numpy as np
import pytest
from PIL import Image

import nnconv
from nnconv.data.feed import Feed
from nnconv.data.folders import find_images, open_images
from nnconv.data.slots import Slot
from nnconv.ir import Preprocessing
from tests.data_files.datasets import write_image

GREY = (np.arange(12).reshape(3, 4) * 20).astype(np.uint8)


def read(path, shape, **steps):
    return Feed(open_images("", [path]), [Slot("x", shape, steps=Preprocessing(**steps))]).read(np.arange(1))["x"][0]


def rotated(path):
    exif = Image.Exif()
    exif[0x0112] = 6
    Image.fromarray(np.rot90(GREY)).save(path, exif=exif)


@pytest.mark.parametrize(
    "save",
    [
        *(
            lambda path, mode=mode: Image.fromarray(GREY).convert(mode).save(path)
            for mode in ("L", "LA", "RGB", "RGBA")
        ),
        lambda path: Image.fromarray(GREY).convert("P").save(path, transparency=0),
        lambda path: Image.fromarray(GREY.astype(np.uint16) * 257).save(path),
        lambda path: Image.fromarray(GREY).save(path, "BMP"),
        rotated,
    ],
)
@pytest.mark.parametrize("channels", [1, 3])
def test_every_kind_of_image_gives_the_same_pixels(tmp_path, save, channels):
    save(tmp_path / "image.png")
    np.testing.assert_equal(read(tmp_path / "image.png", (channels, 3, 4)), [GREY] * channels)


def test_channels_go_where_the_model_wants_them(tmp_path):
    pixels = np.arange(75, dtype=np.uint8).reshape(3, 5, 5)
    path = write_image(tmp_path / "image.png", pixels)
    np.testing.assert_equal(read(path, (3, 5, 5)), pixels)
    np.testing.assert_equal(read(path, (5, 5, 3)), pixels.transpose(1, 2, 0))
    np.testing.assert_equal(read(path, (75,)), pixels.ravel())
    np.testing.assert_equal(read(path, (3, None, None)), pixels)


def test_another_size_is_scaled_to_cover_and_cut_about_its_centre(tmp_path, caplog):
    wide = np.zeros((1, 8, 24), np.uint8)
    wide[..., 6:18] = 200
    np.testing.assert_equal(read(write_image(tmp_path / "image.png", wide), (1, 4, 4)), np.full((1, 4, 4), 200))
    assert "such as 24x8" in caplog.text


def test_an_image_of_the_cropped_size_is_its_own_crop(tmp_path):
    np.testing.assert_equal(read(write_image(tmp_path / "image.png", GREY[None]), (1, 3, 4), crop_from=(6, 7)), [GREY])


def test_a_truncated_image_is_named(tmp_path):
    path = write_image(tmp_path / "image.png", np.random.default_rng(0).integers(0, 255, (3, 30, 30), np.uint8))
    path.write_bytes(path.read_bytes()[:500])
    with pytest.raises(nnconv.DataError, match=r"image.png: the image cannot be read"):
        read(path, (3, 30, 30))


def test_a_folder_lists_its_images_in_natural_order_without_clutter_or_loops(tmp_path):
    for name in ("10.png", "2.PNG", "sub/1.png", "._2.png", ".thumbnails/3.png"):
        write_image(tmp_path / name, GREY[None])
    (tmp_path / "Thumbs.db").touch()
    (tmp_path / "sub" / "up").symlink_to(tmp_path)
    assert find_images(tmp_path) == [tmp_path / name for name in ("2.PNG", "10.png", "sub/1.png")]
