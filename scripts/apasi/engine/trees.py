"""Sequences that start alike as trees, and trees packed into one row of tokens."""

from dataclasses import dataclass
from os.path import commonprefix

import torch
import torch.nn.functional as F
from torch import Tensor

from apasi.engine.families.base import Picture
from apasi.engine.model import Model

# FlexAttention works in blocks, and fewer widths mean less compiling.
GPU_BLOCK = 128
PADDING = -1


@dataclass(frozen=True)
class Tree:
    trunk: list[int]  # computed once; holds the image's tokens
    branches: list[list[int]]
    picture: Picture | None


def shared_tree(sequences: list[list[int]], picture: Picture | None) -> Tree:
    trunk = list(commonprefix(sequences))  # noqa: RUF071 (these are not paths)
    return Tree(trunk, [ids[len(trunk) :] for ids in sequences], picture)


@dataclass(frozen=True)
class Row:
    """Branches are numbered across the row, in the order of the trees."""

    pictures: list[Picture]
    # One entry a cell.
    ids: Tensor
    tree: Tensor
    branch: Tensor  # 0 on the trunk, and from 1 within each tree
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
    tree_of: list[int] = []
    branch_of: list[int] = []
    source: list[int] = []
    target: list[int] = []
    owner: list[int] = []
    paths: list[list[int]] = []
    positions, next_position = [], []

    def add(tokens: list[int], tree: int, branch: int) -> list[int]:
        ids.extend(tokens)
        tree_of.extend([tree] * len(tokens))
        branch_of.extend([branch] * len(tokens))
        return list(range(len(ids) - len(tokens), len(ids)))

    for number, tree in enumerate(trees):
        trunk = add(tree.trunk, number, 0)
        positions.append(model.fast.positions(tree.trunk, tree.picture))
        axes, fork = len(positions[-1]), int(positions[-1].max()) + 1
        for branch, tokens in enumerate(tree.branches, 1):
            path = trunk + add(tokens, number, branch)
            positions.append(torch.arange(fork, fork + len(tokens)).expand(axes, -1))
            source += path[len(trunk) - 1 : -1]
            target += tokens
            owner += [len(paths)] * len(tokens)
            paths.append(path)
            next_position.append(fork + len(tokens))
    padding = -len(ids) % GPU_BLOCK if model.compiles else 0
    add([0] * padding, PADDING, 0)

    def column(values: list[int]) -> Tensor:
        return torch.tensor(values, dtype=torch.long, device=model.device)

    return Row(
        pictures=[tree.picture for tree in trees if tree.picture is not None],
        ids=column(ids),
        tree=column(tree_of),
        branch=column(branch_of),
        position=F.pad(torch.cat(positions, dim=1), (0, padding)).to(model.device),
        source=column(source),
        target=column(target),
        owner=column(owner),
        paths=paths,
        next_position=next_position,
    )
