"""Writers of the formats that have none in NumPy or pandas."""

import gzip
import struct


def write_idx(folder, part, images, labels, *, packed=True):
    folder.mkdir(exist_ok=True)
    for name, array in (("images-idx3", images), ("labels-idx1", labels)):
        head = struct.pack(f">HBB{array.ndim}I", 0, 8, array.ndim, *array.shape)
        content = head + array.astype("u1").tobytes()
        path = folder / f"{part}-{name}-ubyte{'.gz' * packed}"
        path.write_bytes(gzip.compress(content) if packed else content)


def write_ts(path, cases, labels=None):
    classes = "false" if labels is None else "true " + " ".join(sorted(set(labels)))
    lines = ["# Made up", "@problemName Made", "@timeStamps false", "@univariate false"]
    lines += [f"@classLabel {classes}", "@data"]
    for row, case in enumerate(cases):
        channels = [",".join(map(str, channel)) for channel in case]
        lines.append(":".join(channels if labels is None else [*channels, labels[row]]))
    path.write_text("\n".join(lines) + "\n")
    return path
