"""The learned model: a lexicon and a forest of boosted trees, read from `model.json`."""

import json
import math
from bisect import bisect_left
from collections.abc import Mapping, Sequence
from functools import cache
from importlib import resources
from itertools import repeat
from typing import NamedTuple

from chaser_trio.extract.text.main_content.features import Column, Columns, Features, Lexicon

# A leaf is a byte. A branch has the number of a test, and the trees for its failing and passing.
Tree = int | tuple[int, "Tree", "Tree"]

ZERO_LEAF = 128
_ABOVE = [bytes(255 * (value > cut) for value in range(256)) for cut in range(64)]


class Forest(NamedTuple):
    """`cuts` has each column's thresholds, in order. A test names a column and one of them."""

    cuts: Mapping[str, Sequence[float]]
    tests: Sequence[tuple[str, int]]
    trees: Sequence[Tree]
    bias: float
    scale: float

    def probabilities(self, columns: Columns) -> list[float]:
        """That each block is content.

        All blocks go down a tree at once, each as one byte of a long integer. In plain Python that
        is many times quicker than one by one.
        """
        count = len(next(iter(columns.values())))
        bins = {name: _bins(columns[name], cuts) for name, cuts in self.cuts.items()}
        masks = [int.from_bytes(bins[name].translate(_ABOVE[cut])) for name, cut in self.tests]
        ones = int.from_bytes(b"\1" * count)
        values = [value * ones for value in range(256)]
        by_tree = b"".join([_leaves(t, masks, values).to_bytes(count) for t in self.trees])
        zero = ZERO_LEAF * len(self.trees)
        odds = (self.bias + self.scale * (sum(by_tree[at::count]) - zero) for at in range(count))
        return [1 / (1 + math.exp(-each)) for each in odds]


def _bins(column: Column, cuts: Sequence[float]) -> bytes:
    """How many cuts lie below each value. What is said of the whole page is looked up once."""
    if column.count(column[0]) == len(column):
        return bytes([bisect_left(cuts, column[0])]) * len(column)
    return bytes(map(bisect_left, repeat(cuts), column))


def _leaves(tree: Tree, masks: list[int], values: list[int]) -> int:
    """The leaf that each block reaches. `values` has each byte, repeated for every block."""
    while not isinstance(tree, int):
        test, failing, passing = tree
        if (mask := masks[test]) and mask != values[255]:  # the blocks part here
            failed = _leaves(failing, masks, values)
            return failed ^ (mask & (failed ^ _leaves(passing, masks, values)))
        tree = passing if mask else failing
    return values[tree]


class Model(NamedTuple):
    """What the training script writes."""

    lexicon: Lexicon
    forest: Forest

    def scores(self, features: Features) -> list[float]:
        """The probability that each block is content."""
        return self.forest.probabilities(features.columns(self.lexicon))


@cache
def shipped_model() -> Model:
    """The model in the package, read once."""
    data = json.loads(resources.files(__package__).joinpath("model.json").read_bytes())
    return Model(Lexicon(**data["lexicon"]), Forest(**data["forest"]))
