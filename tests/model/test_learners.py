"""What every learner must do for every kind of task, on real pretrained weights."""

import json
import re
from contextlib import chdir
from dataclasses import replace
from functools import cache

import numpy as np
import pytest
import segmentation_models_pytorch as smp
import torch
from PIL import Image
from safetensors.numpy import load, save

from nextlabel_model.comparison import change
from nextlabel_model.device import choose_device
from nextlabel_model.errors import TrainingError
from nextlabel_model.frames import Frame
from nextlabel_model.learners.features import Projection
from nextlabel_model.learners.finetuned import Finetuned, Recipe, WarmStart
from nextlabel_model.learners.registry import describe, restore
from nextlabel_model.learners.scout import Scouting
from nextlabel_model.learners.view import choose_view
from nextlabel_model.portable.export import export
from nextlabel_model.portable.exported import Exported
from nextlabel_model.tasks import TASKS
from nextlabel_model.tasks.boxes import Detections
from nextlabel_model.tasks.findings import findings
from nextlabel_model.tasks.masks import Masks
from nextlabel_model.trial import Trial
from stage import ROOT

QUICK = Recipe(steps=2, batch_pixels=1)


@pytest.fixture(scope="module")
def labelled(toys):
    @cache
    def examples(name):
        made = map(toys[name].example, toys[name].pool)
        return [replace(example, fold=at % 5) for at, example in enumerate(made)]

    return examples


@pytest.fixture(scope="module")
def projection(features, labelled):
    return Projection.fit(features.raw(e.frame.pixels()) for e in labelled("masks")[:12])


@pytest.fixture(
    scope="module", params=[(t, n) for t in TASKS for n in ("scout", "finetuned")], ids="-".join
)
def learner(request, toys, features, projection, labelled):
    name, kind = request.param
    if kind == "scout":
        learner = Scouting(toys[name].task, features, projection).fit(labelled(name), 0)
    else:
        learner = Finetuned.fit(toys[name].task, labelled(name), Recipe(steps=60), features, 0)
    Trial(labelled(name)).calibrate(learner)
    return learner


def plain(output):
    return (output.xyxy if isinstance(output, Detections) else output).tolist()


def score(learner, dataset):
    task, unseen = learner.task, map(dataset.example, dataset.test)
    tally = sum(task.tally(learner.predict(e.frame), e.truth()) for e in unseen)
    return task.score(tally, learner.thresholds)


def test_a_learner_is_right_on_images_that_it_has_not_seen(learner, toys):
    assert score(learner, toys[learner.task.name]) > 0.55


def test_a_learner_comes_back_from_json_and_safetensors(learner, features, labelled):
    description, frame = json.loads(json.dumps(describe(learner))), labelled("masks")[0].frame
    again = restore(description, load(save(learner.weights())), features)
    assert describe(again) == description
    assert plain(again.predict(frame)) == plain(learner.predict(frame))


def test_a_learner_answers_alike_as_onnx(learner, features, labelled, toys, tmp_path):
    on_cpu = replace(features, device=choose_device("cpu", half=False))
    learner = restore(describe(learner), learner.weights(), on_cpu)
    task, frames = learner.task, [example.frame for example in labelled("masks")[:4]]
    for file, data in export(learner, frames, "v1").items():
        (tmp_path / file).write_bytes(data)
    model, image = Exported.open(tmp_path), toys["masks"].example(toys["masks"].test[0])
    assert model.facts["precision"] == ("float32" if learner.name == "scout" else "int8")
    pixels = np.tile(image.frame.pixels(), (1, 1 + (task.name != "classes"), 1))
    frame = Frame("another size", pixels.shape[:2], lambda: pixels)
    ours, theirs = (task.propose(one.predict(frame), one.thresholds) for one in (model, learner))
    assert change(task, task.accept(ours), task.accept(theirs)) < 0.1
    found = findings(task, model.inspect(pixels).proposal)
    assert found["detections"][0]["label"] == task.classes[min(image.present) - 1]

    Image.fromarray(pixels).save(tmp_path / "frame.jpg", quality=98)
    docs = (ROOT / "docs/line.md").read_text()
    shared, *decoding = re.findall(r"```python\n(.*?)```", docs, re.DOTALL)
    assert len(shared.splitlines()) <= 10
    with chdir(tmp_path):
        exec(shared + decoding[list(TASKS).index(task.name)], names := {})
    assert found["detections"][0]["label"] in names["found"]


@pytest.mark.parametrize("size", [(1, 1), (32, 32), (33, 47), (40, 2500)])
def test_a_learner_answers_at_the_images_own_size(learner, size):
    output = learner.predict(Frame(f"flat{size}", size, lambda: np.full((*size, 3), 128, np.uint8)))
    found = output.size if isinstance(output, Detections) else output.shape
    assert found == {"masks": (2, *size), "boxes": size, "classes": (2,)}[learner.task.name]


@pytest.mark.parametrize("name", TASKS)
def test_no_weights_that_validation_uses_have_seen_fold_zero(
    toys, features, projection, labelled, name
):
    honest, task = labelled(name), toys[name].task
    lying = [
        replace(honest[at - 2], frame=e.frame, stamp=e.stamp, fold=0) if e.fold == 0 else e
        for at, e in enumerate(honest)
    ]
    answers, frame, on_cpu = [], honest[0].frame, replace(features, device=choose_device("cpu"))
    for examples in (honest, lying):
        scout = Scouting(task, features, projection).fit(examples, 0)
        weights = Finetuned.fit(task, examples, QUICK, on_cpu, seed=0).weights()
        reading = features.read(frame, projection)
        last = list(weights.values())[-1]
        heads = scout.opinions(reading, apart=True)
        answers.append([heads[0], last, heads[1]])
    same = [np.allclose(a, b, atol=1e-4) for a, b in zip(*answers, strict=True)]
    assert same == [True, True, False]


@pytest.mark.parametrize("name", TASKS)
def test_a_warm_start_gives_each_class_the_weights_of_its_name(toys, features, labelled, name):
    def rows(model):
        bias = list(model.weights().values())[-1]
        return bias.reshape(model.task.channels, -1).tolist()

    task, still = toys[name].task, replace(QUICK, learning_rate=0)
    first = Finetuned.fit(task, labelled(name), QUICK, features, seed=0)
    start = WarmStart(first.weights(), ["tall", "gone"])
    old, new = rows(first), rows(Finetuned.fit(task, labelled(name), still, features, 1, start))
    assert (new[0], new[2], new[3:]) == (old[0], old[1], old[3:])
    assert new[1] not in old


def test_a_model_that_is_widened_by_a_class_answers_as_before(toys, features, labelled):
    task, frame = toys["masks"].task, labelled("masks")[0].frame
    model = Finetuned.fit(task, labelled("masks"), Recipe(steps=25), features, seed=0)
    wider = model.widened(Masks(("added", *task.classes)))
    before, after = (m.task.propose(m.predict(frame), m.thresholds).mask for m in (model, wider))
    assert before.any() and (after[before > 0] == before[before > 0] + 1).mean() > 0.7


def test_a_loss_that_is_not_finite_gives_no_model(toys, features, labelled):
    task = toys["masks"].task
    weights = Finetuned.fit(task, labelled("masks"), QUICK, features, seed=0).weights()
    list(weights.values())[-1][:] = np.nan
    with pytest.raises(TrainingError, match="not finite"):
        Finetuned.fit(task, labelled("masks"), QUICK, features, 1, WarmStart(weights, task.classes))


@pytest.mark.parametrize(
    ("architecture", "encoder", "name"),
    [
        *(
            pytest.param(
                architecture, "resnet18", ("masks", "boxes")[at % 2], marks=pytest.mark.long
            )
            for at, architecture in enumerate(smp.MODEL_ARCHITECTURES_MAPPING)
            if architecture != "dpt"
        ),
        ("DPT", "vit_small_patch14_reg4_dinov2.lvd142m", "masks"),
        ("Unet++", "tu-mobilenetv3_large_100.ra_in1k", "masks"),
        ("unet", "convnext_tiny.fb_in22k", "boxes"),
        ("unet", "timm/convnext_tiny.fb_in22k", "classes"),
        ("unet", "vit_small_patch14_reg4_dinov2.lvd142m", "classes"),
    ],
)
def test_any_architecture_and_encoder_trains_and_predicts(
    toys, features, labelled, architecture, encoder, name
):
    chosen = {"architecture": architecture, "encoder": encoder, "steps": 1, "batch_pixels": 1}
    task, recipe = toys[name].task, Recipe.choose(features.device, **chosen)
    model, example = Finetuned.fit(task, labelled(name), recipe, features, 0), labelled(name)[0]
    assert task.tally(model.predict(example.frame), example.truth())[:, 1].sum() > 0


@pytest.mark.parametrize(
    ("chosen", "message"),
    [
        ({"architecture": "yolo"}, "no architecture 'yolo'.*unet"),
        ({"encoder": "resnet19"}, "no pretrained encoder 'resnet19'.*resnet1"),
        ({"encoder": "resnet18.nope"}, "no pretrained encoder"),
        ({"encoder": "vit_small_patch14_reg4_dinov2"}, "dpt alone"),
    ],
)
def test_a_wrong_choice_of_model_is_named(toys, features, labelled, chosen, message):
    with pytest.raises(TrainingError, match=message):
        recipe = Recipe.choose(features.device, **chosen)
        Finetuned.fit(toys["masks"].task, labelled("masks"), recipe, features, 0)


def test_a_gpu_gets_a_larger_default(features):
    on_gpu = Recipe.choose(replace(features.device, place=torch.device("cuda")))
    on_cpu = Recipe.choose(choose_device("cpu"))
    assert (on_cpu.encoder, on_gpu.encoder) == ("resnet18.a1_in1k", "convnext_tiny.fb_in22k")


def test_the_scale_follows_the_objects_and_in_photos_the_image(toys, labelled):
    def sample(*pairs):
        return [
            replace(
                labelled("boxes")[0],
                frame=Frame("", (side, side), None),
                truth=lambda side=side, box=box: Detections.of(
                    [([0, 0, box, box], 1)], (side,) * 2
                ),
            )
            for side, box in pairs
        ]

    task = toys["boxes"].task
    scans = choose_view(task, sample((2000, 60), (4000, 64), (9000, 56)), 192, 1)
    assert scans.scale_of((2000, 2000)) == scans.scale_of((40_000, 2000)) < 0.4
    photos = choose_view(task, sample((300, 150), (1000, 480), (4000, 2100)), 192, 1)
    assert photos.size_of((300, 300)) == photos.size_of((4000, 4000))
