"""A spec says how to make one result, and its key says where that result lives."""

from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import Self

from apasi import __version__
from apasi.records.files import Record, read_json, value_digest, write_json

KEY_LENGTH = 16


@dataclass(frozen=True)
class Input:
    """A file or folder that a stage reads."""

    path: str
    identity: str | None  # what enters the key; None for a cache, which cannot change the result
    made_in: str | None = None  # the folder of the result that holds it; None for the user's own


@dataclass(frozen=True)
class Spec:
    stage: str
    version: int | str
    settings: Record  # decide the content
    inputs: dict[str, Input] = field(default_factory=dict)
    hints: Record = field(default_factory=dict)  # how to run it; never in the key
    store: str = "store"

    @cached_property
    def recipe(self) -> Record:
        inputs = {role: item.identity for role, item in self.inputs.items() if item.identity}
        return {
            "stage": self.stage,
            "version": self.version,
            "settings": self.settings,
            "inputs": inputs,
        }

    @cached_property
    def key(self) -> str:
        return value_digest(self.recipe)[:KEY_LENGTH]

    @cached_property
    def folder(self) -> Path:
        return Path(self.store, self.stage, self.key)

    @cached_property
    def done(self) -> Path:
        return self.folder / "done"

    @property
    def is_settled(self) -> bool:
        """Whether it needs nothing more. Even a finished view links to each of its inputs."""
        return self.stage != "view" and self.done.exists()

    @property
    def work(self) -> Path:
        """What a killed job resumes from. It is no output, so Snakemake never deletes it."""
        return self.folder / "work"

    @property
    def lock(self) -> Path:
        return Path(self.store, "locks", self.key)

    @property
    def needs(self) -> list[str]:
        """The `done` files of the results that this one reads."""
        return sorted({f"{item.made_in}/done" for item in self.inputs.values() if item.made_in})

    @cached_property
    def upstream(self) -> set[str]:
        """Their keys."""
        return {item.made_in.rpartition("/")[2] for item in self.inputs.values() if item.made_in}

    def path(self, role: str) -> Path:
        return Path(self.inputs[role].path)

    def optional_path(self, role: str) -> Path | None:
        return self.path(role) if role in self.inputs else None

    def output(self, name: str = "") -> Input:
        """A file of this result, as another stage's input."""
        return Input(str(self.folder / name), self.key, str(self.folder))

    def shard_file(self, shard: int, shards: int) -> Path:
        return self.folder / f"shard-{shard}-of-{shards}.jsonl"

    def finish(self) -> None:
        write_json(self.done, self.recipe | {"apasi": __version__})

    def save(self, path: Path) -> None:
        inputs = {role: vars(item) for role, item in self.inputs.items()}
        write_json(path, self.recipe | {"inputs": inputs, "hints": self.hints, "store": self.store})

    @classmethod
    def load(cls, path: Path) -> Self:
        fields = read_json(path)
        inputs = {role: Input(**item) for role, item in fields["inputs"].items()}
        return cls(**fields | {"inputs": inputs})
