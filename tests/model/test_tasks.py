"""What every kind of task must do, and what is particular to classes."""

import json

import numpy as np
import pytest
import torch

from nextlabel_model.acquisition.scores import entropy
from nextlabel_model.tasks import TASKS, Located
from nextlabel_model.tasks.classes import UNKNOWN, Classes, Question

PAGE = Classes(tuple("abcde"), (Question(3, False), Question(2, True)))


@pytest.mark.parametrize("name", TASKS)
def test_descending_the_loss_reaches_the_truth_and_ends_the_doubt(toys, name):
    task, example = toys[name].task, toys[name].example(toys[name].pool[2])
    grid = (64, 96) if isinstance(task, Located) else (1, 1)
    target = torch.from_numpy(task.target(example.truth(), grid)).flatten(1)[None]
    logits = torch.zeros(1, task.channels, target.shape[2], requires_grad=True)
    optimiser, doubts = torch.optim.Adam([logits], 0.1, eps=1e-12), []
    for _ in range(150):
        probabilities = task.probabilities(logits.detach())[0].unflatten(1, grid).numpy()
        doubts.append(task.doubt(probabilities[None], entropy).mean())
        optimiser.zero_grad()
        task.loss(logits, target).backward()
        optimiser.step()
    output = task.output(probabilities, example.frame.size)
    assert task.score(task.tally(output, example.truth()), [0.5, 0.5]) > 0.9
    assert task.present(task.accept(task.propose(output, [0.5, 0.5]))) == example.present == {2}
    assert doubts[-1] < doubts[0] / 2 <= 0.5


@pytest.mark.parametrize("name", TASKS)
def test_a_task_comes_back_from_json_and_tells_labels_apart(toys, name):
    task = toys[name].task
    assert TASKS[name](json.loads(json.dumps(task.describe()))) == task
    first, again, other = (task.outlines(toys[name].truth(f"0{at}.jpg")) for at in (0, 0, 2))
    assert first == again != other


def test_one_choice_is_always_proposed_and_several_only_above_their_thresholds():
    output = PAGE.output(np.float32([0, 0.3, 0.4, 0.3, 0.6, 0.6])[:, None, None], (9, 9))
    assert PAGE.accept(PAGE.propose(output, [0.9, 0.9, 0.9, 0.5, 0.7])).tolist() == [0, 1, 0, 1, 0]


def test_an_unanswered_question_neither_teaches_nor_counts():
    truth = np.uint8([UNKNOWN] * 3 + [1, 0])
    logits = torch.zeros(1, 6, 1, requires_grad=True)
    PAGE.loss(logits, torch.from_numpy(PAGE.target(truth, (1, 1)))[None, ..., 0]).backward()
    assert logits.grad.flatten().bool().tolist() == [False] * 4 + [True] * 2
    assert PAGE.score(PAGE.tally(np.float32([0.9, 0, 0, 0.9, 0.1]), truth), [0.5] * 5) == 1


def test_always_answering_the_common_class_scores_badly():
    task, good = Classes(("good", "bad"), (Question(2, False),)), np.float32([0.99, 0])
    tally = 99 * task.tally(good, np.uint8([1, 0])) + task.tally(good, np.uint8([0, 1]))
    assert task.score(tally, [0.5, 0.5]) < 0.5
    assert (task.test_metric, task.test_score(tally, [0.5, 0.5])) == ("accuracy", 0.99)
    assert not task.can_learn([frozenset({1})] * 9)
