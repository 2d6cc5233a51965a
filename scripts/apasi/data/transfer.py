"""One file over HTTP. A broken download goes on where it stopped, in this run or the next."""

import os
import time
from pathlib import Path

import requests

from apasi.errors import UserError
from apasi.records.files import file_digest, value_digest

TIMEOUT, CHUNK = 60, 2**16
PAUSES = (1, 4, 16)  # before each new try that follows one which brought nothing
PASSING = (408, 429, 500, 502, 503, 504)


class DownloadError(Exception):
    """The server or the network failed, which a full disk is not."""


def download(url: str, path: Path, checksum: str | None = None) -> None:
    if path.exists():
        return
    path.parent.mkdir(parents=True, exist_ok=True)
    partial = _whole(url, path)
    if checksum and (found := file_digest(partial, like=checksum)) != checksum:
        partial.unlink()
        raise DownloadError(f"its checksum {found} does not match the published {checksum}")
    partial.replace(path)


def download_or_explain(
    url: str, path: Path, in_mirror: str, checksum: str | None = None, page: str | None = None
) -> None:
    try:
        download(url, path, checksum)
    except DownloadError as error:
        raise unreachable(url, error, in_mirror, page) from error


def unreachable(what: str, error: object, in_mirror: str, page: str | None = None) -> UserError:
    return UserError(
        f"Cannot download {what}: {error}\nCheck the network, or "
        + (f"get it by hand from {page}, " if page else "")
        + f"put {in_mirror} in a folder and name it as the mirror."
    )


def _whole(url: str, path: Path) -> Path:
    pauses, most = iter(PAUSES), 0
    while True:
        written: list[Path] = []
        try:
            return _continued(url, path, written)
        except requests.RequestException as error:
            if error.response is not None and error.response.status_code not in PASSING:
                raise DownloadError(f"HTTP {error.response.status_code}") from error
            if (size := written[0].stat().st_size if written else 0) > most:
                pauses, most = iter(PAUSES), size
            elif (pause := next(pauses, None)) is None:
                raise DownloadError(str(error)) from error
            else:
                time.sleep(pause)


def _continued(url: str, path: Path, written: list[Path]) -> Path:
    """`written` is given the partial file, whose name stands for one version of the server's."""
    with _get(url) as response:
        version = response.headers.get("ETag") or response.headers.get("Last-Modified")
        partial = path.with_name(f".{path.name}.{value_digest(version)[:8]}.partial")
        partial.touch()
        written.append(partial)
        have = partial.stat().st_size if version else 0
        if not 0 < have < int(response.headers.get("Content-Length", 0)):
            return _save(response, partial)
    with _get(url, {"Range": f"bytes={have}-", "If-Range": str(version)}) as response:
        return _save(response, partial)


def _get(url: str, headers: dict[str, str] | None = None) -> requests.Response:
    # A range of a compressed reply would not be a range of the file.
    headers = {"Accept-Encoding": "identity"} | (headers or {})
    response = requests.get(url, headers=headers, stream=True, timeout=TIMEOUT)
    response.raise_for_status()
    if response.headers.get("Content-Type", "").startswith("text/html"):
        raise DownloadError("the server sent a web page in place of the file")
    return response


def _save(response: requests.Response, partial: Path) -> Path:
    with partial.open("ab" if response.status_code == requests.codes.partial else "wb") as file:
        file.writelines(response.iter_content(CHUNK))
        file.flush()
        os.fsync(file.fileno())
    return partial
