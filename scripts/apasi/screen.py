"""A job's output on its way to its log and the screen: `job | python -m apasi.screen LOG`.

Text that ends in a carriage return is a progress bar. A terminal redraws it in place. A log, or a
screen that is no terminal, gets it now and then as a plain line.
"""

import os
import re
import signal
import sys
import time
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from typing import BinaryIO

RELAYED = "APASI_RELAYED"  # set for a job whose output comes here
SECONDS_BETWEEN_LINES = 10
ERASE = "\r\x1b[K"
CONTROL = re.compile(r"\x1b\[[0-?]*[ -/]*[@-~]|[\x00-\x08\x0b-\x1f\x7f-\x9f]")


def is_terminal() -> bool:
    return sys.stderr.isatty() and os.getenv("TERM") != "dumb"


def bar(text: str) -> str:
    """It fills the row, so that what another process prints next starts on a row of its own."""
    width = os.get_terminal_size(sys.stderr.fileno()).columns or 80
    return f"\r{text:{width}.{width}}"


def show(text: str) -> None:
    print(text, end="", file=sys.stderr, flush=True)


def relay(source: BinaryIO, log: Path) -> None:
    on_terminal, logged = is_terminal(), time.monotonic()
    with suppress(OSError):
        log.write_bytes(b"")
    for text, is_bar in _pieces(source):
        now = time.monotonic()
        if is_line := not is_bar or now - logged >= SECONDS_BETWEEN_LINES:
            logged = now if is_bar else logged
            # On a full disk, the job's own message about it must still reach the screen.
            with suppress(OSError), log.open("a", encoding="utf-8") as file:
                print(text, file=file)
        with suppress(OSError):  # a job outlives Snakemake and its terminal
            if on_terminal:
                show(bar(text) if is_bar else f"{ERASE}{text}\n")
            elif is_line:
                show(f"{text}\n")


def _pieces(source: BinaryIO) -> Iterator[tuple[str, bool]]:
    """Each line or bar as soon as it is whole, without colours and other control codes."""
    rest = b""
    while data := source.read(1 << 16):
        *whole, rest = re.split(rb"(\r*\n|\r)", rest + data)
        for raw, end in zip(whole[::2], whole[1::2], strict=True):
            text, is_bar = _plain(raw), end == b"\r"
            if text.strip() or not is_bar:
                yield text, is_bar
    if rest:
        yield _plain(rest), False


def _plain(raw: bytes) -> str:
    return CONTROL.sub("", raw.decode(errors="replace"))


if __name__ == "__main__":
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # to pass on what the job says as it ends
    with open(0, "rb", buffering=0) as piped:
        relay(piped, Path(sys.argv[1]))
    os._exit(0)  # Python would flush once more, and fail a good job if the screen is gone
