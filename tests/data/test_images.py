import numpy as np
import pytest
from PIL import Image

from edgekit.bundle.manifest import InputSpec
from edgekit.core.errors import EdgekitError
from edgekit.data.images import load_input, read_image

GREYS = np.add.outer(np.arange(8) * 20, np.arange(12) * 8).astype(np.uint8)


@pytest.mark.parametrize(
    ("name", "stored"),
    [
        ("grey.png", Image.fromarray(GREYS)),
        ("palette.png", Image.fromarray(GREYS).convert("P")),
        ("opaque.png", Image.fromarray(GREYS).convert("RGBA")),
        ("sixteen-bit.png", Image.fromarray(GREYS.astype(np.uint16) * 257)),
        ("sixteen-bit.pgm", Image.fromarray(GREYS.astype(np.uint16) * 257)),
        ("cmyk.tiff", Image.fromarray(GREYS).convert("CMYK")),
        ("wrong extension é.jpg", Image.fromarray(GREYS)),
    ],
)
def test_every_storage_gives_the_same_picture(tmp_path, name, stored):
    stored.save(tmp_path / name, "PNG" if name.endswith("jpg") else None)
    np.testing.assert_array_equal(read_image(tmp_path / name), np.dstack([GREYS] * 3))


def test_a_photo_taken_sideways_is_turned_upright(tmp_path):
    exif = Image.Exif()
    exif[0x0112] = 6
    Image.fromarray(np.rot90(GREYS)).save(tmp_path / "sideways.png", exif=exif)
    np.testing.assert_array_equal(np.asarray(read_image(tmp_path / "sideways.png"))[..., 0], GREYS)


@pytest.mark.parametrize("suffix", [".HEIC", ".avif", ".jpg"])
@pytest.mark.parametrize(
    ("tag", "stored"), [(1, GREYS), (2, GREYS[:, ::-1]), (6, np.rot90(GREYS)), (7, GREYS[::-1, ::-1].T)]
)
def test_a_phones_photo_is_turned_once(tmp_path, suffix, tag, stored):
    """As on a phone, the HEIC file says how to turn it both in its container and in EXIF."""
    exif, path, enlarged = Image.Exif(), tmp_path / f"photo{suffix}", np.ones((8, 8), np.uint8)
    exif[0x0112] = tag
    Image.fromarray(np.kron(stored, enlarged)).convert("RGB").save(path, exif=exif.tobytes(), quality=95)
    np.testing.assert_allclose(np.asarray(read_image(path))[..., 1], np.kron(GREYS, enlarged), atol=6)


def test_a_ten_bit_heif_keeps_its_brightness(tmp_path):
    Image.fromarray(np.full((64, 64), 100 * 257, np.uint16)).save(tmp_path / "deep.hif", quality=95)
    np.testing.assert_allclose(read_image(tmp_path / "deep.hif"), 100, atol=2)


def test_float_pixels_are_refused_and_not_guessed_at(tmp_path):
    Image.fromarray(GREYS.astype(np.float32) / 255).save(tmp_path / "float.tiff")
    with pytest.raises(EdgekitError, match="no fixed range"):
        read_image(tmp_path / "float.tiff")


def test_transparency_shows_white(tmp_path):
    Image.new("RGBA", (2, 2), (10, 20, 30, 0)).save(tmp_path / "clear.png")
    assert read_image(tmp_path / "clear.png").getpixel((0, 0)) == (255, 255, 255)


def test_an_input_is_the_normalised_centre_crop(tmp_path):
    Image.fromarray(GREYS).save(tmp_path / "wide.png")
    pixels = load_input(tmp_path / "wide.png", InputSpec(size=(8, 8), mean=(0.5,), std=(0.25,)))
    np.testing.assert_allclose(pixels[..., 0], (GREYS[:, 2:10] / 255 - 0.5) / 0.25, atol=1e-6)


@pytest.mark.parametrize(
    ("name", "kept_bytes"), [("cut.png", 0), ("cut.png", 60), ("cut.heic", 60), ("cut.heic", -100)]
)
def test_a_cut_file_is_named(tmp_path, name, kept_bytes):
    path = tmp_path / name
    Image.effect_noise((32, 32), 50).save(path)
    path.write_bytes(path.read_bytes()[:kept_bytes])
    with pytest.raises(EdgekitError, match=name):
        read_image(path)


@pytest.mark.parametrize("side", [13_300, 60_000])
def test_a_huge_image_is_refused_by_its_header(tmp_path, side):
    (tmp_path / "huge.pgm").write_text(f"P5 {side} {side} 255 ")
    with pytest.raises(EdgekitError, match=r"huge\.pgm: it has more than 175 megapixels"):
        read_image(tmp_path / "huge.pgm")
