"""What the workflow needs to know about a benchmark, from its downloads to its scores."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, field
from pathlib import Path, PurePath
from typing import Any, ClassVar

from apasi.benchmarks import answers
from apasi.benchmarks.intervals import WHOLE, Tally, with_intervals
from apasi.errors import UserError
from apasi.records.files import Record
from apasi.records.source import Packed, PhotoSet, Source
from apasi.records.tables import read_rows

Files = dict[str, Source | Packed]
ALL = "all"  # the part of a question that names none


@dataclass(frozen=True)
class Part:
    """Questions that are asked alike."""

    suffix: str
    max_new_tokens: int
    work: int
    asking: Record = field(default_factory=dict)  # a `temperature`, or a `template` of LLaVA's


@dataclass(frozen=True)
class Call:
    """One request to a judge."""

    user: str
    temperature: float
    max_tokens: int
    system: str | None = None


@dataclass(frozen=True)
class Case:
    """Its calls are made in turn, until `read` makes something of a reply."""

    calls: tuple[Call, ...]
    read: Callable[[str], Any]
    run: int = 0


# Gives each case its verdict: the judge's `model`, its last `reply`, and the `value` read or None.
Judge = Callable[[list[Case]], list[Record]]


class Benchmark(ABC):
    photos: ClassVar[PhotoSet | None] = None  # None where a split or the questions' file has them
    on_splits: ClassVar[bool] = False  # asked of the study's own dev and test photos
    on_triples: ClassVar[bool] = False  # asked of the triples that the study holds out
    uses_judge: ClassVar[bool] = False
    # Roughly, for the requests to a scheduler: the files may not be downloaded yet.
    photo_count: ClassVar[int] = 0
    work: ClassVar[int] = 0  # as a number of descriptions; 0 is one for each photo
    # The fields of its official answer files, and then ours.
    id_names: ClassVar[tuple[str, ...]] = ("question_id", "id")
    text_names: ClassVar[tuple[str, ...]] = ("text",)

    def __init__(self, settings: Record, files: dict[str, Path] | None = None) -> None:
        """`settings` is its section of `evaluate`; `files` has a path for each role it reads."""
        self.settings, self.files = settings, files or {}

    def question_files(self) -> Files:
        return {}

    def scoring_files(self, judged: bool) -> Files:
        return {}

    def normaliser(self) -> str | None:
        """Which one needs language data, if any."""
        return None

    def parts(self) -> dict[str, Part]:
        suffix = self.settings.get("suffix", "")
        return {ALL: Part(suffix, self.settings["max_new_tokens"], self.work)}

    def questions(self) -> list[Record]:
        """Each has `id`, `photo`, `question` and its labels, from the question files alone."""
        try:
            found = list(self._questions())
        except (AttributeError, IndexError, KeyError, TypeError, ValueError) as error:
            raise self._unusable(f"{type(error).__name__}: {error}") from error
        if not found or len({question["id"] for question in found}) < len(found):
            raise self._unusable("it should list questions, each with an id of its own")
        return found

    def _unusable(self, cause: str) -> UserError:
        return UserError(
            f"One of {', '.join(map(str, self.files.values()))} is not in the benchmark's "
            f"format ({cause}). Use the official files, or take them out of the mirror."
        )

    @abstractmethod
    def _questions(self) -> Iterable[Record]: ...

    def photo_id(self, file: PurePath) -> str | None:
        """Which photo a file of its archive or folder is."""
        return file.name

    def embedded_photos(self) -> Iterable[tuple[str, bytes]]:
        return []

    def read(self, path: Path) -> list[Record]:
        rows = read_rows(path, self.id_names)
        return answers.answers_in(rows, self.id_names, self.text_names, path)

    def joined(self, files: dict[str, list[Record]]) -> list[Record]:
        """The questions, with the answers that one or more files hold."""
        found = [answer for part in files.values() for answer in part]
        return answers.joined(self.questions(), found, " with ".join(files))

    @abstractmethod
    def marked(self, rows: list[Record], judge: Judge | None) -> list[Record]:
        """The record of each sample. One that the parser or judge left open has `unparsed`."""

    @abstractmethod
    def tallies(self, rows: list[Record]) -> Iterator[tuple[str, Tally]]:
        """What each sample adds to the sums, with the photo that it is resampled with."""

    @abstractmethod
    def metrics(self, sums: Tally) -> Tally: ...

    def scores(self, rows: list[Record]) -> Record:
        """By name; a category's are named `metric/category`."""
        found = with_intervals(self.tallies(rows), self.metrics)
        return {
            self._name(metric, category): bounds
            for category in sorted(found, key=lambda category: "/" in self._name("", category))
            for metric, bounds in found[category].items()
        }

    def _name(self, metric: str, category: str) -> str:
        return metric if category == WHOLE else f"{metric}/{category}"

    def marked_by(self) -> str | None:
        """Who or what judges its answers, if no model does."""
        return None

    def labelled_by(self) -> str | None:
        """The model that labelled its photos, if one did."""
        return None

    def notes(self) -> list[str]:
        """What a reader must know to compare its scores."""
        return []

    def notes_on(self, rows: list[Record]) -> list[str]:
        """The same, and whatever holds only of these marked rows."""
        return self.notes()

    def save_submission(self, rows: list[Record], folder: Path) -> None:  # noqa: B027
        """For a benchmark that only its server can score."""
