"""The checks on our own side: Redis, workers, device and weights."""

from collections.abc import Iterator

from redis import RedisError

from nextlabel.doctor.findings import Finding, attempt
from nextlabel.errors import NextlabelError
from nextlabel.jobs.board import QUEUES, no_redis, open_board
from nextlabel.settings import Settings


def check_machine(settings: Settings, project: int | None) -> Iterator[Finding]:
    steps = [
        (("Redis", lambda: _redis(settings)), ("workers", lambda: _workers(settings))),
        (("device", lambda: _device(settings)), ("weights", lambda: _weights(settings, project))),
    ]
    for first, second in steps:
        yield (found := attempt(*first))
        skipped = Finding(second[0], "skipped", f"Mend {first[0]} first.")
        yield skipped if found.state == "failed" else attempt(*second)


def _redis(settings: Settings) -> str:
    try:
        open_board(settings).redis.ping()
    except RedisError:
        raise no_redis(settings) from None
    return "It answers."


def _workers(settings: Settings) -> str:
    serving = [worker.queue for worker in open_board(settings).workers()]
    if missing := [queue for queue in QUEUES if queue not in serving]:
        raise NextlabelError(
            f"No worker serves {', '.join(missing)}. Start `nextlabel worker {' '.join(missing)}`."
        )
    return ", ".join(f"{serving.count(queue)} for {queue}" for queue in QUEUES) + "."


def _device(settings: Settings) -> str:
    from nextlabel.models import features

    return f"{features(settings).device}, for processes with these settings on this machine."


def _weights(settings: Settings, project: int | None) -> str:
    """Loads both networks, and runs each once."""
    import numpy as np

    from nextlabel.models import features, training_recipe
    from nextlabel_model.learners.features import BACKBONE
    from nextlabel_model.learners.finetuned import try_recipe

    cache = features(settings)
    recipe = training_recipe(settings, settings.tuning(project) if project else settings)
    cache.raw(np.zeros((32, 32, 3), np.uint8))
    try_recipe(recipe, cache)
    source = settings.weights_dir or "the Hugging Face hub"
    return f"{BACKBONE}, and {recipe.architecture} on {recipe.encoder}, load from {source}."
