"""Generates the fixtures in files/ independently of nisica, with NumPy, Pillow and ImageMagick.

The exceptions are model_0_1_0_*.npy, which release 0.1.0 wrote.
"""

import os
import struct
import subprocess
import zlib
from pathlib import Path

import numpy as np
from PIL import Image, ImageCms

os.chdir(os.path.join(os.path.dirname(os.path.abspath(__file__)), "files"))

# Every image has the values 10 row + 3 column + 20 channel, in 18 rows and 5 columns.
row, column, channel = np.indices((18, 5, 3))
ramp = (10 * row + 3 * column + 20 * channel).astype(np.uint8)
Image.fromarray(ramp).save("rgb.png")
Image.fromarray(np.dstack([ramp, 255 - ramp[..., 0]])).save("alpha.png")
Image.fromarray(ramp).save("rgb.jpg", quality=100, subsampling=0)
Image.fromarray(ramp).save("progressive.jpg", quality=100, subsampling=0, progressive=True)
Image.fromarray(ramp).convert("CMYK").save("cmyk.jpg")
Image.fromarray(ramp[..., 0].astype(np.float32)).save("float.tif")
indexed = Image.fromarray(np.arange(90, dtype=np.uint8).reshape(18, 5))
indexed.putpalette(ramp.tobytes())
indexed.save("palette.tif", compression="tiff_lzw")
np.save("cube.npy", ramp)
np.save("cube_fortran.npy", np.asfortranarray(ramp.astype(">f2")))
for arguments in [
    "-interlace PNG PNG8:palette.png",
    "PNG48:16_bit.png",
    "-define tiff:tile-geometry=16x16 -type TrueColor -compress zip tiled.tif",
    "-interlace plane -type TrueColor -depth 16 -define tiff:endian=msb planar.tif",
    "( +clone ) -type TrueColor -compress zip stack.tif",
    "-quality 100 -sampling-factor 4x2 sampling_4x2.jpg",
    "-quality 100 -sampling-factor 1x4 sampling_1x4.jpg",
    "-compress none text.ppm",
    "-depth 16 16_bit.ppm",
]:
    subprocess.run(["convert", "rgb.png", "-strip", *arguments.split()], check=True)


def add_png_chunk(source: str, target: str, chunk_type: bytes, data: bytes) -> None:
    """Copies `source` to `target`, with a chunk inserted after IHDR."""
    png = Path(source).read_bytes()
    body = chunk_type + data
    chunk = struct.pack(">I", len(data)) + body + struct.pack(">I", zlib.crc32(body))
    Path(target).write_bytes(png[:33] + chunk + png[33:])


srgb_profile = ImageCms.ImageCmsProfile(ImageCms.createProfile("sRGB")).tobytes()
add_png_chunk("16_bit.png", "16_bit_srgb_chunk.png", b"sRGB", b"\0")
add_png_chunk("16_bit.png", "16_bit_gamma_2_2.png", b"gAMA", struct.pack(">I", 45455))
add_png_chunk("16_bit.png", "16_bit_srgb_profile.png", b"iCCP",
              b"icc\0\0" + zlib.compress(srgb_profile))
add_png_chunk("rgb.png", "8_bit_gamma_1.png", b"gAMA", struct.pack(">I", 100000))

# TIFF tag numbers. Pillow and ImageMagick cannot write most of the layouts below.
SUBFILE_TYPE, WIDTH, HEIGHT, BITS, PHOTOMETRIC, DESCRIPTION = 254, 256, 257, 258, 262, 270
STRIP_OFFSETS, SAMPLES, STRIP_SIZES, PLANAR_CONFIGURATION = 273, 277, 279, 284
TILE_WIDTH, TILE_HEIGHT, TILE_OFFSETS, TILE_SIZES = 322, 323, 324, 325
SUBIFDS, EXTRA_SAMPLES, ICC_PROFILE = 330, 338, 34675
Tags = dict[int, list[int] | bytes]


class TiffWriter:
    """Builds an uncompressed little-endian TIFF file, with its directories in order."""

    def __init__(self) -> None:
        self.data = bytearray(b"II*\0\0\0\0\0")
        self.link_offset = 4

    def append(self, data: bytes) -> int:
        """Appends `data` at an even offset, and returns that offset."""
        self.data += bytes(len(self.data) % 2) + data
        return len(self.data) - len(data)

    def add_image(self, pixels: np.ndarray, tags: Tags | None = None, link: bool = True) -> int:
        """Appends an image and returns its directory's offset. `link` adds it to the main chain."""
        height, width, samples = np.atleast_3d(pixels).shape
        fields: Tags = {WIDTH: [width], HEIGHT: [height], SAMPLES: [samples],
                        BITS: [8 * pixels.itemsize] * samples,
                        PHOTOMETRIC: [2 if samples >= 3 else 1], **(tags or {})}
        if TILE_OFFSETS not in fields:
            strips = np.moveaxis(pixels, 2, 0) if PLANAR_CONFIGURATION in fields else [pixels]
            fields[STRIP_OFFSETS] = [self.append(strip.tobytes()) for strip in strips]
            fields[STRIP_SIZES] = [strip.nbytes for strip in strips]
        entries = b""
        for tag, values in sorted(fields.items()):
            if isinstance(values, bytes):
                field_type, value = (2 if tag == DESCRIPTION else 7), values  # ASCII, UNDEFINED
            else:
                field_type, value = 4, struct.pack(f"<{len(values)}I", *values)  # LONG
            if len(value) > 4:
                value = struct.pack("<I", self.append(value))
            entries += struct.pack("<HHI4s", tag, field_type, len(values), value)
        offset = self.append(struct.pack("<H", len(fields)) + entries + bytes(4))
        if link:
            struct.pack_into("<I", self.data, self.link_offset, offset)
            self.link_offset = len(self.data) - 4
        return offset


def write_tiff(name: str, *images: tuple[np.ndarray, Tags]) -> None:
    writer = TiffWriter()
    for pixels, tags in images:
        writer.add_image(pixels, tags)
    Path(name).write_bytes(writer.data)


def make_icc_profile(curve: list[int]) -> bytes:
    """Returns a profile with an empty header and only a gray curve of the given entries."""
    tag = struct.pack(f">4s4xI{len(curve)}H", b"curv", len(curve), *curve)
    return bytes(128) + struct.pack(">I4sII", 1, b"kTRC", 144, len(tag)) + tag


gray = ramp[..., 0]
thumbnail = ramp[::2, ::2]
bands = np.dstack([ramp, 255 - gray, gray + 60])  # RGB, alpha, and a fourth band
write_tiff("extra_bands.tif", (bands, {EXTRA_SAMPLES: [2, 0]}))
write_tiff("extra_bands_planar.tif", (bands, {EXTRA_SAMPLES: [2, 0], PLANAR_CONFIGURATION: [2]}))
write_tiff("untagged_alpha.tif", (np.dstack([ramp, np.full_like(gray, 255)]), {}))
write_tiff("thumbnail_first.tif", (thumbnail, {SUBFILE_TYPE: [1]}), (ramp, {}))
write_tiff("untagged_thumbnail_first.tif", (thumbnail, {}), (ramp, {}))
write_tiff("mask.tif", (ramp, {}), (gray, {SUBFILE_TYPE: [4], PHOTOMETRIC: [4]}))
write_tiff("unequal_stack.tif", (ramp[:, :4], {}), (ramp, {}))
for name, description in [("imagej_single", b"ImageJ=1.54f\nimages=1\n"),
                          ("imagej_stack", b"ImageJ=1.54f\nimages=3\nslices=3\n"),
                          ("tifffile_stack", b'{"shape": [3, 18, 5], "truncated": true}')]:
    write_tiff(f"{name}.tif", (gray, {DESCRIPTION: description + b"\0"}))

levels = np.linspace(0, 1, 64)
srgb_curve = np.where(levels <= 0.04045, levels / 12.92, ((levels + 0.055) / 1.055) ** 2.4)
for name, entries in [("srgb_table", [round(65535 * value) for value in srgb_curve]),
                      ("gamma_2_2", [round(256 * 2.2)]), ("linear_profile", [])]:
    write_tiff(f"16_bit_{name}.tif",
               (257 * gray.astype("<u2"), {ICC_PROFILE: make_icc_profile(entries)}))

# As in DNG: the main directory is a thumbnail, and its SubIFDs are a preview and the full image.
for name, pixels, tags in [("subifd", ramp, {}), ("camera_raw", gray, {PHOTOMETRIC: [32803]})]:
    writer = TiffWriter()
    offsets = [writer.add_image(255 - ramp, {SUBFILE_TYPE: [1]}, link=False),
               writer.add_image(pixels, tags, link=False)]
    writer.add_image(thumbnail, {SUBFILE_TYPE: [1], SUBIFDS: offsets})
    Path(f"{name}.tif").write_bytes(writer.data)

# The second of two tiles has the offset 0, or no offset.
for name, last_offsets in [("unwritten_tile", [0]), ("missing_offset", [])]:
    writer = TiffWriter()
    offset = writer.append(np.pad(gray[:16], ((0, 0), (0, 11))).tobytes())
    writer.add_image(gray, {TILE_WIDTH: [16], TILE_HEIGHT: [16], TILE_SIZES: [256, 0],
                            TILE_OFFSETS: [offset, *last_offsets]})
    Path(f"{name}.tif").write_bytes(writer.data)

a = np.arange(12).reshape(3, 4)
np.save("c_order.npy", a.astype("<f8"))
np.save("big_endian.npy", np.asfortranarray((a - 5).astype(">i2")))
with open("version_3.npy", "wb") as file:
    np.lib.format.write_array(file, (a + 1j * a[::-1]).astype(">c8"), version=(3, 0))

fields = [("nisica_model", "<i8"), ("unmixing", "<f8", (2, 3)), ("mixing", "<f8", (3, 2)),
          ("mean", "<f8", (3,))]
record = (1, [[1, 2, 0], [0, 4, 0]], [[1, -0.5], [0, 0.25], [0, 0]], [0.1, 0.2, 0.3])
np.save("model_version_1.npy", np.array(record, dtype=fields))

fields = [(name, "<i8") for name in ("nisica_iva", "frame_length", "hop_length", "microphone")]
fields += [(name, "<c16", (3, 2, 4)) for name in ("unmixing", "mixing")]
gains = np.arange(24).reshape(3, 2, 4)
np.save("iva_version_1.npy", np.array((1, 4, 1, 0, gains + 1j, gains - 1j), dtype=fields))

# Saved densities of format version 1, from the layout that docs/densities.md gives.
def save_density(file_name: str, type_name: str, arrays: dict[str, object]) -> None:
    values = {"nisica_density": np.int64(1), "type": np.bytes_(type_name)}
    values |= {name: np.array(value, dtype="<f8") for name, value in arrays.items()}
    layout = [(name, value.dtype, value.shape) for name, value in values.items()]
    np.save(file_name, np.array(tuple(values.values()), dtype=layout))


save_density("density_mixture.npy", "Mixture<GaussianScaleMixture>", {
    "weights": [0.25, 0.75], "components.count": 2, "components.dimensions": [2, 2],
    "components.mean": [[1, 2], [3, 4]],
    "components.whitening": [[[1, 0], [0, 1]], [[2, 0], [-0.5, 4]]],
    "components.scale_count": [2, 2], "components.scales": [[1, 3], [2, 8]],
    "components.scale_weights": [[0.5, 0.5], [0.125, 0.875]]})
spline = {"frame.location": 0, "frame.scale": 1.5, "histogram_frame.location": 0,
          "histogram_frame.scale": 1.5, "first_knot": -3, "knot_spacing": 0.5, "interval_count": 12,
          "coefficients": -((np.arange(64) - 7) ** 2) / 4, "penalty_level": 0,
          "degrees_of_freedom": 3, "deviance": 0, "bandwidth": 0}
save_density("density_factorial.npy", "Transformed<LinearMap<double>,Factorial<LogSpline>>", {
    "transform.inputs": 1, "transform.outputs": 1, "transform.unmixing": [[2]],
    "transform.mixing": [[0.5]], "transform.mean": [1], "base.marginals.count": 1,
    **{"base.marginals." + name: [value] for name, value in spline.items()}})
