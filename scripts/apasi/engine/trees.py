"""Sequences that start alike as trees, and trees packed into one row of tokens."""

from dataclasses import dataclass, field
from os.path import commonprefix

import torch
import torch.nn.functional as F
from torch import Tensor

from apasi.engine.families.base import Picture
from apasi.engine.model import Model

# FlexAttention works in blocks, and fewer widths mean less compiling.
GPU_BLOCK = 128


@dataclass(frozen=True)
class Tree:
    trunk: list[int]  # computed once; holds the image's tokens
    branches: list[list[int]]  # those that start alike share that start too
    picture: Picture | None


def shared_tree(sequences: list[list[int]], picture: Picture | None) -> Tree:
    trunk = list(commonprefix(sequences))  # noqa: RUF071 (these are not paths)
    return Tree(trunk, [ids[len(trunk) :] for ids in sequences], picture)


@dataclass(frozen=True)
class Row:
    """Branches are numbered across the row, in the order of the trees."""

    pictures: list[Picture]
    # One entry a cell. Cells are in depth-first order, so those that go on from one follow it.
    ids: Tensor
    end: Tensor  # the first cell that does not go on from it
    position: Tensor  # [axes, cells]
    # One entry a branch token: the state at cell `source` predicts `target`, of branch `owner`.
    source: Tensor
    target: Tensor
    owner: Tensor
    # One entry a branch: the cells of its whole sequence, and the position that would follow.
    paths: list[list[int]]
    next_position: list[int]


def pack(model: Model, trees: list[Tree]) -> Row:
    ids: list[int] = []
    end: list[int] = []
    source: list[int] = []
    target: list[int] = []
    owner: list[int] = []
    paths: list[list[int]] = []
    positions, next_position = [], []
    for tree in trees:
        trunk = list(range(len(ids), first := len(ids) + len(tree.trunk)))
        cells, walks = _merged(tree.branches)
        ids += tree.trunk + [cell.token for cell in cells]
        end += [len(ids)] * len(trunk) + [first + cell.end for cell in cells]
        positions.append(model.fast.positions(tree.trunk, tree.picture))
        axes, fork = len(positions[-1]), int(positions[-1].max()) + 1
        depths = torch.tensor([cell.depth for cell in cells], dtype=torch.long)
        positions.append((fork + depths).expand(axes, -1))
        for tokens, walk in zip(tree.branches, walks, strict=True):
            path = trunk + [first + place for place in walk]
            source += path[len(trunk) - 1 : -1]
            target += tokens
            owner += [len(paths)] * len(tokens)
            paths.append(path)
            next_position.append(fork + len(tokens))
    padding = -len(ids) % GPU_BLOCK if model.compiles else 0

    def column(values: list[int]) -> Tensor:
        return torch.tensor(values, dtype=torch.long, device=model.device)

    return Row(
        pictures=[tree.picture for tree in trees if tree.picture is not None],
        ids=column(ids + [0] * padding),
        end=column(end + [len(ids) + padding] * padding),
        position=F.pad(torch.cat(positions, dim=1), (0, padding)).to(model.device),
        source=column(source),
        target=column(target),
        owner=column(owner),
        paths=paths,
        next_position=next_position,
    )


@dataclass
class _Cell:
    token: int
    depth: int
    next: dict[int, "_Cell"] = field(default_factory=dict)
    place: int = 0
    end: int = 0


def _merged(branches: list[list[int]]) -> tuple[list[_Cell], list[list[int]]]:
    """A cell for each distinct start of a branch, and the places that each branch goes through."""
    root, walks = _Cell(token=0, depth=-1), []
    for tokens in branches:
        walk = [root]
        for depth, token in enumerate(tokens):
            walk.append(walk[-1].next.setdefault(token, _Cell(token, depth)))
        walks.append(walk[1:])
    cells, waiting = list[_Cell](), list(reversed(root.next.values()))
    while waiting:
        cells.append(cell := waiting.pop())
        cell.place = len(cells) - 1
        waiting += reversed(cell.next.values())
    for cell in reversed(cells):
        cell.end = max((after.end for after in cell.next.values()), default=cell.place + 1)
    return cells, [[cell.place for cell in walk] for walk in walks]
