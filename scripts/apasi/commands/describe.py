"""`apasi describe`: what tuning changed, on photos of your choice."""

import argparse
from pathlib import Path
from typing import TYPE_CHECKING, Any

from apasi.errors import UserError

if TYPE_CHECKING:
    from apasi.records.photos import Photo

PROMPT, NEW_TOKENS = "Please describe this image in detail.", 256
MOST_NEW_TOKENS = 8192
EXAMPLES = """examples:
  apasi describe kitchen.jpg
  apasi describe a.jpg b.heic --result results/demo/apasi/iter1
  apasi describe street.png --prompt "Is there a dog?" --max-new-tokens 20"""


def add(commands: Any) -> None:
    describe = commands.add_parser(
        "describe",
        help="describe photos before and after tuning",
        description="Describe photos with the untuned model and with the tuned one.",
        epilog=EXAMPLES,
        formatter_class=argparse.RawDescriptionHelpFormatter,
    )
    describe.add_argument("photos", nargs="+", type=Path, metavar="PHOTO")
    describe.add_argument(
        "--result",
        type=Path,
        help="a study, run or iteration in results/ (default: the only run's last iteration)",
    )
    describe.add_argument("--prompt", default=PROMPT, metavar="TEXT", help="default: %(default)s")
    describe.add_argument(
        "--max-new-tokens", type=int, default=NEW_TOKENS, metavar="N", help="default: %(default)s"
    )
    describe.add_argument(
        "--base", type=Path, metavar="DIR", help="the base model's folder, if it has moved"
    )
    describe.set_defaults(command=_describe)


def _describe(options: argparse.Namespace) -> None:
    from apasi.export.base import base_of
    from apasi.export.iteration import find
    from apasi.export.libraries import needing_torch
    from apasi.records.cells import LONGEST_TEXT

    if not 1 <= (most := options.max_new_tokens) <= MOST_NEW_TOKENS:
        raise UserError(f"--max-new-tokens is {most}. Give a number from 1 to {MOST_NEW_TOKENS}.")
    if len(options.prompt) > LONGEST_TEXT:
        raise UserError(f"--prompt has over {LONGEST_TEXT:,} characters. Shorten it.")
    photos, iteration = [_photo(path) for path in options.photos], find(options.result)
    base, compare = base_of(iteration, options.base), "apasi.export.compare:before_and_after"
    answers = needing_torch(compare)(iteration, base, photos, options.prompt, most)
    titles = f"Before ({base.name})", f"After ({iteration.name})"
    for photo, both in zip(photos, answers, strict=True):
        lines = [photo.image]
        for title, answer in zip(titles, both, strict=True):
            ending = "" if answer.finished else f" [cut off at {most} tokens]"
            text = (answer.text.strip() + ending).replace("\n", "\n    ")
            lines += ["", f"  {title}:", f"    {text}"]
        print(_harmless("\n".join(lines)), end="\n\n")


def _photo(path: Path) -> "Photo":
    """It is opened once now, so that a bad one is named before the model loads."""
    from apasi.records.files import file_digest
    from apasi.records.photos import Photo

    if not path.is_file():
        raise UserError(f"{path} is not a file. Name each photo; a study goes after --result.")
    try:
        photo = Photo(str(path), str(path), file_digest(path), is_own=True)
    except OSError as error:
        raise UserError(f"Cannot read {path}: {error.strerror}. Check the file.") from error
    photo.open()
    return photo


def _harmless(text: str) -> str:
    """Control codes are spelt out, so that a terminal shows them and does not obey them."""
    import unicodedata

    return "".join(
        ascii(c)[1:-1] if unicodedata.category(c) in ("Cc", "Cs") and c not in "\n\t" else c
        for c in text
    )
