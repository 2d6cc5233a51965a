"""Downloads a set's photos in rounds, each of which waits for the disk once."""

from collections.abc import Iterable
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from pathlib import Path

from apasi.data.entries import Entry
from apasi.data.transfer import DownloadError, keep, received, unreachable
from apasi.progress import Progress
from apasi.records.files import existing

CONNECTIONS, PHOTOS_A_ROUND = 8, 500


def download_missing(entries: Iterable[Entry]) -> None:
    """After a failure, those that came are kept."""
    exists, arrived = existing(), dict[Path, Path]()
    # Samples can share a photo, which two threads must not download at once.
    missing = list({e.path: e for e in entries if e.urls and not exists(str(e.path))}.values())
    progress = Progress("downloads", len(missing), "photo")

    def get(entry: Entry) -> None:
        arrived[entry.path] = _received(entry)

    for first in range(0, len(missing), PHOTOS_A_ROUND):
        try:
            with ThreadPoolExecutor(CONNECTIONS) as pool:
                list(progress.over(pool.map(get, missing[first : first + PHOTOS_A_ROUND])))
        finally:
            keep(arrived)
            arrived.clear()


def _received(entry: Entry) -> Path:
    *others, last = entry.urls
    for url in others:
        with suppress(DownloadError):
            return received(url, entry.path)
    try:
        return received(last, entry.path)
    except DownloadError as error:
        raise unreachable(last, error, f"{entry.in_mirror}/{entry.path.name}") from error
