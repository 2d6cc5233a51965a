"""Opens each photo once, while a study is planned, and remembers a thumbnail of it."""

import os
import stat
import threading
from collections.abc import Callable, Iterable
from concurrent.futures import ThreadPoolExecutor
from contextlib import nullcontext
from pathlib import Path

import numpy as np
from PIL import Image, UnidentifiedImageError

from apasi.errors import UserError
from apasi.own.listing import Sample
from apasi.progress import Progress, log
from apasi.records import pixels
from apasi.records.files import atomic
from apasi.records.tables import LARGEST_FILE

SIDE = 16
VALUES = SIDE * SIDE * 3
READERS, PHOTOS_A_ROUND = 8, 1000
LARGE = 25_000_000  # pixels; such photos are decoded one at a time
_one_at_a_time = threading.Lock()


class Survey:
    def __init__(self, file: Path, digests_of: Callable[[list[str]], list[str]]) -> None:
        self.file, self.digests_of = file, digests_of
        self.thumbnails: dict[str, bytes] = {}  # by the photo's digest
        if file.exists():
            with np.load(file) as stored:
                digests = stored["digests"].astype(str).tolist()
                self.thumbnails = dict(zip(digests, stored["values"].tolist(), strict=True))

    def readable(self, samples: list[Sample], may_skip: bool) -> list[Sample]:
        """Each with its digest."""
        faults = {s.path: fault for s in samples if (fault := _file_fault(s.path))}
        sound = [sample for sample in samples if sample.path not in faults]
        for sample, digest in zip(sound, self.digests_of([s.path for s in sound]), strict=True):
            sample.sha256 = digest
        unseen = {s.sha256 or s.path: s.path for s in sound if s.sha256 not in self.thumbnails}
        damaged = self._look(unseen)
        faults |= {s.path: damaged[key] for s in sound if (key := s.sha256 or s.path) in damaged}
        kept = [sample for sample in sound if sample.path not in faults]
        if faults:
            _report(faults, may_skip, bool(kept))
        return kept

    def vectors(self, digests: Iterable[str]) -> np.ndarray:
        """Centred, so that fp32 holds their sums of products exactly."""
        values = np.frombuffer(b"".join(self.thumbnails[digest] for digest in digests), np.uint8)
        return values.reshape(-1, VALUES).astype(np.float32) - 128

    def _look(self, paths: dict[str, str]) -> dict[str, str]:
        """What is wrong with each that cannot be decoded."""
        keys, faults, known = list(paths), {}, len(self.thumbnails)
        progress = Progress("checking photos", len(keys), "photo")
        try:
            with ThreadPoolExecutor(min(READERS, os.cpu_count() or 1)) as pool:
                for start in range(0, len(keys), PHOTOS_A_ROUND):
                    part = keys[start : start + PHOTOS_A_ROUND]
                    seen = progress.over(pool.map(_thumbnail, map(paths.__getitem__, part)))
                    for key, found in zip(part, seen, strict=True):
                        if isinstance(found, str):
                            faults[key] = found
                        else:
                            self.thumbnails[key] = found
        finally:
            if len(self.thumbnails) > known:
                self._save()
        return faults

    def _save(self) -> None:
        values = np.frombuffer(b"".join(self.thumbnails.values()), f"V{VALUES}")
        with atomic(self.file) as scratch, scratch.open("wb") as file:
            np.savez(file, digests=np.array(list(self.thumbnails), "S"), values=values)


def _file_fault(path: str) -> str | None:
    """What shows without reading it."""
    try:
        path.encode()
        status = os.stat(path)  # noqa: PTH116
    except UnicodeError:
        return "its name is not UTF-8"
    except OSError as error:
        return error.strerror
    if not stat.S_ISREG(status.st_mode):
        return "not a file"
    if status.st_size > LARGEST_FILE:
        return f"over the limit of {LARGEST_FILE >> 20} MB"
    return None if status.st_size else "empty"


def _thumbnail(path: str) -> bytes | str:
    """Or what is wrong with the photo."""
    try:
        content = Path(path).read_bytes()
        width, height = pixels.opened(content).size
        with _one_at_a_time if width * height > LARGE else nullcontext():
            small = pixels.as_a_viewer_shows(content, side=16 * SIDE)
        colours = small.resize((SIDE, SIDE), Image.Resampling.HAMMING).split()
        return b"".join(colour.tobytes() for colour in colours)
    except Image.DecompressionBombError:
        return f"over the limit of {pixels.MOST_PIXELS // 10**6} million pixels"
    except UnidentifiedImageError:
        return "not a picture of a known format"
    except MemoryError:
        return "too large for the memory that is free"
    except Exception as error:  # each decoder has errors of its own
        return getattr(error, "strerror", None) or f"damaged ({str(error).strip():.100})"


def _report(faults: dict[str, str], may_skip: bool, others_remain: bool) -> None:
    count = f"{len(faults):,} of the photos cannot be read"
    lines = "".join(f"\n  {_shown(path)}: {fault}" for path, fault in faults.items())
    if may_skip and others_remain:
        log.warning("%s, and are left out:%s", count, lines)
    else:
        skipping = ", or leave them out with --skip-unreadable (`data.skip_unreadable: true`)"
        raise UserError(f"{count}:{lines}\nReplace or remove them{skipping * others_remain}.")


def _shown(path: str) -> str:
    return path if path.isprintable() else ascii(path)
