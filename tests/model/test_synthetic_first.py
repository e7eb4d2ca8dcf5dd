"""Generated logs, synthetic sources, scans, following curves, and the yield curve."""

from dataclasses import replace

import lasio
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from PIL import Image

from nextlabel_model.curves.digitise import digitise
from nextlabel_model.curves.following import follow
from nextlabel_model.curves.layout import Layout
from nextlabel_model.datasets.folder import Dataset
from nextlabel_model.errors import DatasetError
from nextlabel_model.frames import Frame
from nextlabel_model.learners.crops import Crops
from nextlabel_model.learners.view import View, choose_view, finest_patch
from nextlabel_model.learners.viewing import in_patches
from nextlabel_model.scans import Scan
from nextlabel_model.synthetic.geology import read_las
from nextlabel_model.synthetic.source import Synthetic
from nextlabel_model.synthetic.well_logs import CLASSES, draw_log
from nextlabel_model.synthetic.writing import write_logs
from nextlabel_model.synthetic_first import CrossValidation
from nextlabel_model.tasks import TASKS
from nextlabel_model.tasks.boxes import Boxes
from nextlabel_model.tasks.masks import Masks
from nextlabel_model.yield_curve import Prices, YieldCurve
from stage import ROOT


def sure_of(mask):
    return np.stack([mask, (mask > 0) * np.uint8(255)])


@settings(max_examples=8)
@given(st.integers(0, 10**6))
def test_a_generated_logs_mask_gives_its_curves_back(index):
    log = draw_log(0, index, 900, 700)
    assert (draw_log(0, index, 900, 700).pixels == log.pixels).all()
    styles = [(curve.track, curve.label) for curve in log.layout.curve]
    lone = [c for c in log.layout.curve if styles.count((c.track, c.label)) == 1]
    first = log.layout.curve[0].track
    if any(curve.track == first for curve in lone):
        found = digitise(
            log.pixels, sure_of(log.mask), log.layout.model_copy(update={"curve": lone}), CLASSES
        )
        for curve in lone:
            pair = np.stack(
                [
                    found.values[curve.name],
                    np.interp(found.depths, log.depths, log.values[curve.name]),
                ]
            )
            ours, true = (np.log(pair) if curve.log else pair)[:, np.isfinite(pair[0])]
            assert len(ours) > 0.85 * len(found.depths)
            assert np.mean((ours - true) ** 2) < 0.03 * true.var()


def inked(*paths, width=100):
    return np.uint8(
        255
        * sum(np.abs(np.arange(width) + 0.5 - p[:, None] % width) < 1.3 for p in paths).clip(0, 1)
    )


def test_a_curve_is_followed_through_a_wrap_and_dashes_and_is_null_in_a_long_gap():
    rows = np.arange(400)
    path = 70 + 45 * np.exp(-(((rows - 100) / 40) ** 2))
    ink = inked(path)
    ink[rows % 12 > 7] = ink[250:300] = 0
    ink[20:26, 10:14] = 255
    [found] = follow(ink, 1)
    assert np.isnan(found[250:300]).all()
    assert found[:245] == pytest.approx(path[:245], abs=1)


def test_a_mark_beside_a_faded_stretch_is_no_part_of_the_curve():
    rows = np.arange(400)
    [found] = follow(inked(np.where((rows > 150) & (rows < 210), 45.0, 25.0)), 1)
    assert np.isnan(found[151:210]).all() and np.nanmax(np.abs(found - 25)) < 1


def test_a_gap_moves_no_curve_to_another_scale_or_another_curve():
    rows = np.arange(600.0)
    wrapped, step = (70 + (rows - 350).clip(0, 60)), np.where(rows < 300, 20, 85)
    for paths, gaps in [
        ([wrapped], [450]),
        ([step], []),
        ([20 + 0 * rows, 70 + 0 * rows], [99, 300]),
    ]:
        inks = [inked(path) for path in paths]
        for ink, gap in zip(inks, gaps, strict=False):
            ink[gap : gap + 60] = 0
        for found, path in zip(follow(np.max(inks, 0), len(paths)), paths, strict=True):
            assert np.isnan(found).sum() <= 60 and np.nanmax(np.abs(found - path)) < 1


def test_the_grid_is_followed_where_a_page_lies_to_the_side():
    log = draw_log(0, 3, 1500, 700)
    pixels, mask = (
        np.vstack([own[:800], np.roll(own[800:], 9, 1)]) for own in (log.pixels, log.mask)
    )
    whole, joined = (
        digitise(*given, log.layout, CLASSES).values[log.layout.curve[0].name]
        for given in ((log.pixels, sure_of(log.mask)), (pixels, sure_of(mask)))
    )
    assert np.isfinite(joined).mean() > 0.8
    assert np.nanmean(np.abs(joined - whole)) < 0.02 * np.nanstd(whole)


def test_curves_of_one_style_cross_or_else_are_null():
    rows = np.arange(200.0)
    first, second = follow(inked(10 + 0.4 * rows, 90 - 0.4 * rows), 2)
    assert (first[-1], second[-1]) == pytest.approx((89.6, 10.4), abs=1)
    first, second = follow(inked(50 + 0 * rows, 50 + ((rows - 100) / 20) ** 2), 2)
    assert np.isfinite(first[:40]).all() and np.isnan([first[120:], second[120:]]).all()


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("[0, 150]", "[5, 5]", "same value at both edges"),
        ("[1, 1000]", "[0, 1000]", "logarithmic, so it must be above 0"),
        ("[20, 230]", "[230, 20]", "left and its right column"),
        ("[12, 3000],", "[12, 3000], [300, 3010],", "one of them is mistyped"),
        ("[12, 3000], ", "", "ties: List should have at least 2"),
        ("[627.5, 3153.875]", "[3153, 627]", r"A tie is \[row, depth\]"),
        ("[20, 230]", "[40, 230]", "no ruled line within 8 pixels of column 40"),
        ('"solid"', '"red"', "solid, dashed"),
        ("name =", "NAME =", "finds no curve for GR"),
    ],
)
def test_a_wrong_layout_or_a_scan_with_no_curve_is_named(tmp_path, old, new, message):
    text = (ROOT / "docs/well-logs.md").read_text().split("```toml\n")[1].split("```")[0]
    (tmp_path / "a.toml").write_text(text.replace(old, new))
    ruled = np.full((640, 560), 255, np.uint8)
    ruled[:, [20, 230, 290, 540]] = 0
    with pytest.raises(DatasetError, match=message):
        digitise(ruled, sure_of(0 * ruled), Layout.read(tmp_path / "a.toml"), CLASSES)


def test_logs_are_written_as_a_dataset_with_curves_from_a_las_file(tmp_path):
    las = lasio.LASFile()
    las.append_curve("DEPT", np.arange(200.0))
    las.append_curve("GR", np.where(np.arange(200) % 50, np.arange(200) // 20 % 2, np.nan))
    las.write(str(tmp_path / "a.las"))
    list(write_logs(tmp_path / "set", 5, 3, measured=read_las(tmp_path / "a.las")))
    assert (len((data := Dataset.open(tmp_path / "set")).pool), data.task.classes) == (4, CLASSES)
    assert Layout.read(tmp_path / "set/curves/000000.toml").curve[0].label in CLASSES
    values = np.loadtxt(tmp_path / "set/curves/000000.csv", delimiter=",", skiprows=1)[:, 1]
    assert np.isin(values, [values.min(), values.max()]).mean() > 0.5


@pytest.mark.parametrize("name", TASKS)
def test_a_dataset_folder_is_a_source_and_a_fifth_of_it_is_held_out(toys, name):
    source = Synthetic.open(str(toys[name].root), toys[name].task)
    trained, held = ({e.frame.key for e in own} for own in (source.sample(99), source.held_out(99)))
    assert (len(trained), len(held), trained & held) == (20, 4, set())
    assert source.example(0).present == toys[name].example(toys[name].sample(1, 0)[0]).present


def test_a_function_is_a_source_and_its_faults_are_named(tmp_path):
    cracks = f"{ROOT}/docs/examples/cracks.py:draw"
    assert Synthetic.open(cracks).task == Masks(("crack",))
    assert any(len(e.truth()) for e in Synthetic.open(cracks, Boxes(("Crack",))).sample(4))
    (tmp_path / "g.py").write_text("def f(i): return [[0.5]], {}\ndef g(i): 1 / 0")
    faults = {cracks: "draws the label 'crack'", "nothing": "is no folder", "os:no": "cannot be"}
    faults |= {f"{tmp_path}/g.py:f": "Give uint8", f"{tmp_path}/g.py:g": "ZeroDivisionError"}
    for source, message in faults.items():
        with pytest.raises(DatasetError, match=message):
            Synthetic.open(source, Masks(("dent",))).example(0)


def test_one_real_label_weighs_more_than_all_synthetic_ones_and_false_alarms_come_again(toys):
    task, view = toys["masks"].task, View(64, 64, 1.0)
    real = toys["masks"].example("00.jpg")
    real = replace(real, truth=lambda: np.zeros((128, 192), np.uint8), present=frozenset())
    crops = Crops(task, view, 200, [real], Synthetic.open(str(toys["masks"].root), task), 10)
    batch = next(crops.batches(np.random.default_rng(0)))
    assert 100 < (count := sum(bool(crop.example) for crop in batch.crops)) < 140
    crops.note_alarms(batch.crops, np.ones((200, 64, 64), np.float32))
    assert len(crops._alarms) == 3 * count


def test_thin_lines_are_not_shrunk_by_either_learner(features, toys):
    task, sample = Masks(CLASSES), Synthetic.open("well-logs").sample(6)
    assert choose_view(task, sample, 128, 1).size_of((40_000, 2000)) == (40_000, 2000)
    assert finest_patch(toys["masks"].task, [toys["masks"].example("00.jpg")]) == 0
    page, finest = np.full((3000, 2000, 3), 255, np.uint8), finest_patch(task, sample)
    page[:, 1001:1003] = 0
    assert min(shown.min() for *_, shown in in_patches(page, finest)) < 140
    assert min(shown.min() for *_, shown in in_patches(page)) > 150
    frame = Frame("page", (3000, 400), lambda: page[:, 800:1200].copy())
    grid = features.read(frame, features.fit_projection([frame], finest)).grid
    assert grid.shape[:2] == (round(3000 / finest), round(400 / finest))


@settings(max_examples=15)
@given(st.lists(st.integers(1, 900), min_size=1, max_size=3), st.integers(128, 400))
def test_a_scans_pages_are_cut_into_strips_that_fit_together(tmp_path_factory, heights, rows):
    pages = [np.random.default_rng(height).random((height, 40)) > 0.5 for height in heights]
    first, *others = map(Image.fromarray, pages)
    path = tmp_path_factory.getbasetemp() / "scan.tif"
    first.save(path, save_all=True, append_images=others, compression="group4")
    scan = Scan.open(path)
    parts = [scan.frame(strip).pixels()[strip.own_in_seen] for strip in scan.strips(rows)]
    assert (np.concatenate(parts)[..., 0] == 255 * np.concatenate(pages)).all()
    assert max(strip.seen_size[0] for strip in scan.strips(rows)) <= rows + 64


class Knowing:
    """Right on the images that it is told of, and blind on the others."""

    def __init__(self, task, examples):
        self.task, self._truths = task, {e.frame.key: e.truth() for e in examples}

    def predict(self, frame):
        return sure_of(self._truths.get(frame.key, np.zeros(frame.size, np.uint8)))


def test_cross_validation_rejects_a_recipe_that_only_remembers(toys):
    task, examples = toys["masks"].task, list(map(toys["masks"].example, toys["masks"].pool[:8]))
    start, good = Knowing(task, examples[:5]), Knowing(task, examples)
    assert (
        not CrossValidation(examples, start, lambda own, _: Knowing(task, own))
        .judge(None, ())
        .promoted
    )
    verdict = CrossValidation(examples, start, lambda *_: good).judge(start, ())
    assert verdict.promoted and verdict.score == 1 > verdict.serving_score


@pytest.mark.parametrize(
    ("truth", "end"),
    [
        (lambda s, r: 0.4 * s / (s + 300) + 0.4 * r / (r + 6), None),
        (lambda s, r: 0.8 * r / (r + 10), "real"),
        (lambda s, r: 0.8 * s / (s + 5000), "synthetic"),
    ],
)
def test_the_yield_curve_follows_the_measurements(truth, end):
    prices = Prices(1000, 25, 0.1, 10**6)
    curve = YieldCurve(prices, {split: truth(*split) for split in prices.pilots(40)})
    assert truth(*curve.splits[curve.best]) > max(truth(*split) for split in curve.splits) - 0.02
    assert curve.end == end
    assert (curve.enough_synthetic() == 0) == (end == "real")
