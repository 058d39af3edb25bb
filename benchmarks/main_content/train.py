"""Trains the model that chooses main content, and writes it into the package.

    pip install lightgbm
    python -m benchmarks.main_content.train [--data FOLDER] [--share FOLDER]

It needs the Debian packages of `corpus.TRAINING_MANUALS`, and never reads a held-out site.
A block is content as far as its words are in the page's right text. The forest learns how far to
trust the lexicon, so it sees each page with a lexicon that was learned on other sites.
"""

import json
import math
import zlib
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator
from pathlib import Path
from statistics import fmean

import lightgbm
import numpy
from cyclopts import run

from benchmarks.main_content import corpus
from benchmarks.main_content.corpus import Page, words
from chaser_trio.extract.html.tree import parse_html
from chaser_trio.extract.text.main_content import model
from chaser_trio.extract.text.main_content.features import Columns, Features, Lexicon, words_of
from chaser_trio.extract.text.main_content.furniture import furniture_of, post_of
from chaser_trio.extract.text.main_content.hints import hints_of
from chaser_trio.extract.text.main_content.model import ZERO_LEAF, Forest, Tree
from chaser_trio.extract.text.main_content.outline import Outline, names_of
from chaser_trio.extract.text.visible import visible_tree

CREDIT = (
    "Trained by benchmarks/main_content/train.py on web-content-extraction-benchmark (Murrough "
    "Foley, CC BY 4.0), article-extraction-benchmark (Scrapinghub, MIT) and manuals from Debian."
)
FOLDS = 4
PAGES_OF_A_MANUAL = 25
PAGE_WEIGHTS = {"mixed": 200, "articles": 400, "manuals": 150}
MAX_BLOCKS = 3_000
MIN_SHARE = 0.35  # of a block's words; fewer are in the right text by chance
MIN_SITES = 6  # of a name or a word in the lexicon
DOUBT = 8  # so many sites with nothing to say are added to those of each name and word
CUTS = 31
TREES = 110
BOOSTING = {
    "objective": "cross_entropy", "learning_rate": 0.14, "num_leaves": 24, "min_data_in_leaf": 150,
    "feature_fraction": 0.4, "lambda_l2": 20, "max_delta_step": 2, "num_threads": 1, "seed": 0,
    "deterministic": True, "force_col_wise": True, "verbose": -1,
}  # fmt: skip


class Example:
    """A page's blocks, with how far each is content and how much it weighs in the page's score."""

    def __init__(self, page: Page) -> None:
        root = parse_html(page.html)
        self.page = page
        self.fold = zlib.crc32(page.site.encode()) // 5 % FOLDS
        hints = hints_of(root)
        self.outline = Outline(visible_tree(root, furniture_of(root, hints, post_of(root))))
        self.features = Features(self.outline, hints)
        self.words = [words(block.text) for block in self.outline.blocks]
        self.labels = _labels(self.words, page.text)
        found = sum(label * len(each) for label, each in zip(self.labels, self.words, strict=True))
        wanted = len(words(page.text))
        # Where half of the right text is not found, the page was saved wrongly or drawn by scripts.
        self.is_usable = found > wanted / 2 and len(self.words) <= MAX_BLOCKS
        weight = PAGE_WEIGHTS[page.group]
        self.weights = [weight * min(0.15, (len(w) + 2) / (wanted + 100)) for w in self.words]
        self.columns: Columns = {}


def _labels(blocks: list[list[str]], text: str) -> list[float]:
    """The share of each block's words that lie in a run of three that the right text has too."""
    right = words(text)
    runs = set(zip(right, right[1:], right[2:], strict=False))
    lines = Counter(tuple(words(line)) for line in text.splitlines())
    copies = Counter(map(tuple, blocks))
    stream = [word for block in blocks for word in block]
    covered = [False] * len(stream)
    for at, each in enumerate(zip(stream, stream[1:], stream[2:], strict=False)):
        if each in runs:
            covered[at : at + 3] = True, True, True
    joined, labels, at = f" {' '.join(right)} ", [], 0
    for block in map(tuple, blocks):
        share = fmean(covered[at : at + len(block)] or [0])
        at += len(block)
        if block and copies[block] > 1 and share and len(block) > 2:
            share *= min(1, max(1, joined.count(f" {' '.join(block)} ")) / copies[block])
        as_a_line = min(1, lines[block] / copies[block]) if block else 0
        labels.append(max(share if share > MIN_SHARE else 0, as_a_line))
    return labels


def learn_lexicon(examples: list[Example]) -> Lexicon:
    return Lexicon(_weights(examples, _named), _weights(examples, _worded))


def _named(example: Example) -> Iterator[tuple[Iterable[str], float]]:
    blocks, labels = example.outline.blocks, example.labels
    for region in example.features.parts:
        inside = slice(region.start, region.end)
        yield region.names, fmean(labels[inside], example.weights[inside])
    for block, label in zip(blocks, labels, strict=True):
        yield from ((names_of(node), label) for node in block.inline)


def _worded(example: Example) -> Iterator[tuple[Iterable[str], float]]:
    for block, label in zip(example.outline.blocks, example.labels, strict=True):
        yield set(words_of(block.text)), label


def _weights(examples: list[Example], observe) -> dict[str, int]:
    """Ten times the log odds of content, against those of all keys. Each site has one vote."""
    seen = defaultdict(lambda: defaultdict(list))
    for example in examples:
        for keys, label in observe(example):
            for key in keys:
                seen[key][example.page.site].append(label)
    votes = {key: list(map(fmean, s.values())) for key, s in seen.items() if len(s) >= MIN_SITES}
    usual = fmean(vote for each in votes.values() for vote in each)
    weights = {
        key: round(10 * (_odds((sum(each) + DOUBT * usual) / (len(each) + DOUBT)) - _odds(usual)))
        for key, each in sorted(votes.items())
    }
    return {key: weight for key, weight in weights.items() if abs(weight) > 1}


def _odds(probability: float) -> float:
    return math.log(probability / (1 - probability))


def learn_forest(examples: list[Example]) -> Forest:
    cuts, bins = {}, []
    for name in examples[0].columns:
        values = numpy.concatenate([example.columns[name] for example in examples]).astype(float)
        quantiles = numpy.quantile(values, numpy.linspace(0, 1, CUTS + 1)[:-1], method="lower")
        cuts[name] = sorted(set(map(_rounded, quantiles)))
        bins.append(numpy.searchsorted(cuts[name], values).astype(numpy.float32))
    labels = numpy.concatenate([example.labels for example in examples])
    weights = numpy.concatenate([example.weights for example in examples])
    bias = _odds(numpy.average(labels, weights=weights))
    start = numpy.full(len(labels), bias)
    data = lightgbm.Dataset(numpy.stack(bins, axis=1), labels, weight=weights, init_score=start)
    learned = lightgbm.train(BOOSTING, data, TREES).dump_model()["tree_info"]
    scale = BOOSTING["learning_rate"] * BOOSTING["max_delta_step"] / (ZERO_LEAF - 1)
    names, tests = list(cuts), {}

    def plain(node: dict) -> Tree:
        if "leaf_value" in node:
            return ZERO_LEAF + round(node["leaf_value"] / scale)
        test = names[node["split_feature"]], int(node["threshold"])
        number = tests.setdefault(test, len(tests))
        return number, plain(node["left_child"]), plain(node["right_child"])

    forest = [plain(tree["tree_structure"]) for tree in learned]
    return Forest({name: cuts[name] for name, _ in tests}, list(tests), forest, bias, scale)


def _rounded(cut: float) -> float:
    """To three digits. Most columns are counts, which compare sooner with an `int`."""
    cut = float(f"{cut:.3g}")
    return int(cut) if cut.is_integer() else cut


def folds(examples: list[Example]) -> Iterator[tuple[list[Example], list[Example]]]:
    """The examples to learn from, and the others, to which what was learned is applied."""
    for fold in range(FOLDS):
        others = [example for example in examples if example.fold == fold]
        yield [example for example in examples if example.fold != fold], others


def learn(examples: list[Example]) -> model.Model:
    for known, others in folds(examples):
        lexicon = learn_lexicon(known)
        for example in others:
            example.columns = example.features.columns(lexicon)
    return model.Model(learn_lexicon(examples), learn_forest(examples))


def training_pages(data: Path, share: Path) -> Iterator[Page]:
    for group in ("mixed", "articles"):
        yield from corpus.labelled_pages(data, group, held_out=False)
    for manual in corpus.TRAINING_MANUALS:
        if not (pages := list(corpus.manual_pages(share, manual, PAGES_OF_A_MANUAL))):
            raise SystemExit(f"error: {share} has no {manual.files}; install {manual.package}")
        yield from pages


def main(*, data: Path = corpus.DATA, share: Path = corpus.SHARE) -> None:
    """Train on the labelled pages in `data`, and on the manuals under `share`."""
    examples = map(Example, training_pages(data, share))
    learned = learn([example for example in examples if example.is_usable])
    parts = {"credit": CREDIT, **{name: part._asdict() for name, part in learned._asdict().items()}}
    text = json.dumps(parts, separators=(",", ":"), ensure_ascii=False)
    Path(model.__file__).with_suffix(".json").write_text(text + "\n", encoding="utf-8")


if __name__ == "__main__":
    run(main)
