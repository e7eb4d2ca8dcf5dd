"""Images in uploads and in a bucket, and tasks by the page."""

import gc
import tracemalloc

import httpx
import pytest

from nextlabel.demo.services import free_port
from nextlabel.labelstudio.images import download_image
from nextlabel.labelstudio.projects import list_tasks
from nextlabel.processes import Child
from nextlabel_model.errors import ImageError
from stage import ROOT, eventually, need


@pytest.fixture(scope="module")
def bucket(tmp_path_factory, small_panels):
    program, port = ROOT / ".venv-s3/bin/moto_server", free_port()
    need(program.exists(), "An S3 server (make test)")
    url = f"http://127.0.0.1:{port}"

    def made():
        try:
            return httpx.put(f"{url}/frames").is_success
        except httpx.TransportError:
            return False

    with (
        (tmp_path_factory.mktemp("s3") / "log").open("wb") as log,
        Child("S3", [str(program), "-H", "127.0.0.1", "-p", str(port)], output=log),
    ):
        eventually(made)
        for name in small_panels.pool[:4]:
            data, kind = small_panels.image_path(name).read_bytes(), {"Content-Type": "image/jpeg"}
            httpx.put(f"{url}/frames/é 1/{name}", content=data, headers=kind).raise_for_status()
        yield url


@pytest.mark.parametrize("presign", [True, False], ids=["signed", "proxied"])
def test_images_in_s3_are_read_through_label_studio(
    backend, new_stage, bucket, small_panels, presign
):
    stage = new_stage(backend, [])
    storage = {"project": stage.id, "title": "S3", "bucket": "frames", "s3_endpoint": bucket}
    storage |= {"aws_access_key_id": "test", "aws_secret_access_key": "test", "presign": presign}
    storage |= {"use_blob_urls": True, "recursive_scan": True, "region_name": "us-east-1"}
    made = stage.call("POST", "/api/storages/s3", json=storage)
    stage.call("POST", f"/api/storages/s3/{made['id']}/sync")
    stage.import_images()
    assert stage.split[0]["data"]["image"].startswith("s3://frames/é 1/")
    stage.label(stage.split[0])
    status = stage.connect().settle(verified=1)
    assert (status["tasks"]["read"], status["alerts"]) == (4, [])
    assert stage.annotator.next_task()["predictions"]


@pytest.mark.parametrize("scheme", ["s3", "gs", "azure-blob"])
def test_a_bucket_that_no_storage_covers_is_named(backend, new_stage, scheme):
    stage = new_stage(backend, [])
    with pytest.raises(ImageError, match=r"answers 404.*a storage of the project"):
        download_image(stage.studio.api, stage.id, f"{scheme}://frames/a.jpg")


def test_a_local_file_and_an_upload_are_read(backend, new_stage, small_panels):
    stage, data = (
        new_stage(backend, small_panels.pool[:1]),
        small_panels.image_path(small_panels.pool[0]).read_bytes(),
    )
    stage.call("POST", f"/api/projects/{stage.id}/import", files={"file": ("é 1.jpg", data)})
    urls = [task["data"]["image"] for task in list_tasks(stage.studio.api, stage.id)]
    assert [url.split("/data/")[1][:6] for url in urls] == ["local-", "upload"]
    for url in urls:
        assert download_image(stage.studio.api, stage.id, url) == data


def test_tasks_are_paged_so_that_memory_stays_flat(backend, new_stage, monkeypatch):
    stage, peaks = new_stage(backend, []), []
    monkeypatch.setattr("nextlabel.labelstudio.projects.PAGE", 50)
    for total, more in ((100, 100), (600, 500)):
        tasks = [{"image": "/a.jpg", "note": "x" * 5000}] * more
        stage.call("POST", f"/api/projects/{stage.id}/import", json=tasks)
        tracemalloc.start()
        for count, _ in enumerate(list_tasks(stage.studio.api, stage.id), 1):
            if count % 50 == 0:
                gc.collect()  # httpx's replies are cycles
        assert count == total
        peaks.append(tracemalloc.get_traced_memory()[1])
        tracemalloc.stop()
    assert peaks[1] < 2 * peaks[0]
