"""Folders, video files and streams, and the spool."""

import time
from datetime import UTC, datetime, timedelta
from pathlib import Path
from types import SimpleNamespace

import av
import numpy as np
import pytest

from camera import Camera, jpeg
from nextlabel.errors import NextlabelError
from nextlabel.line import folder, stream
from nextlabel.line.shots import Arrival
from nextlabel.line.spool import Spool
from nextlabel.line.video import video_shots
from nextlabel.pinning.archive import Unmatched, Window
from nextlabel.pinning.recording import Recording, filmed_by
from nextlabel.scrap.times import Moment
from stage import eventually

START = datetime(2027, 1, 31, 6, tzinfo=UTC)


def grey(level):
    return np.full((48, 64, 3), level, np.uint8)


def level(pixels):
    return round(pixels.mean() / 4) * 4


def names(shots):
    """Until it has nothing more for now."""
    return [shot.place["file"] for shot in iter(shots.__next__, None)]


def test_a_folder_gives_each_file_once_and_a_half_written_one_waits(tmp_path, monkeypatch):
    frames, memory = tmp_path / "frames", tmp_path / "seen"
    (frames / "cam 1").mkdir(parents=True)
    whole = jpeg(np.random.default_rng(0).integers(0, 255, (99, 99, 3), np.uint8))
    (frames / "cam 1/a.JPG").write_bytes(whole)
    (frames / "b.jpg").write_bytes(whole[:4000])
    (frames / ".c.jpg").write_bytes(whole)
    shots = folder.folder_shots(frames, memory, once=False)
    assert (names(shots), names(shots)) == (["cam 1/a.JPG"], [])
    (frames / "b.jpg").write_bytes(whole)
    assert names(shots) == ["b.jpg"]
    shots.close()

    (frames / "d.jpg").write_bytes(b"no image")
    monkeypatch.setattr(folder, "PATIENCE_SECONDS", 0)
    shots = folder.folder_shots(frames, memory, once=False)
    assert names(shots) == []
    assert "not an image" in next(shots).error


@pytest.fixture
def video(tmp_path):
    """Ten frames a second. Frame n has the grey level 4n."""
    with av.open(path := tmp_path / "line: 1.mp4", "w") as container:
        container.metadata["creation_time"] = START.isoformat()
        track = container.add_stream("mpeg4", 10, width=64, height=48, bit_rate=10**7)
        for number in range(60):
            container.mux(track.encode(av.VideoFrame.from_ndarray(grey(4 * number), "rgb24")))
        container.mux(track.encode())
    return path


def test_a_video_gives_every_frame_with_its_own_time(video):
    shots = list(video_shots(video))
    assert [shot.pixels.mean() for shot in shots] == pytest.approx(range(0, 240, 4), abs=3)
    assert shots[25].time == START + timedelta(seconds=2.5)
    video.write_bytes(video.read_bytes()[:300])
    with pytest.raises(NextlabelError, match="video"):
        list(video_shots(video))


def test_a_recording_gives_the_frames_around_a_moment(video):
    recording, window = Recording(video, None), Window(1.5, 3, None)
    found = recording.near(Moment(START + timedelta(seconds=3), 0), window)
    assert [(time - START).total_seconds() for time, _ in found] == [3, 2.5, 3.5]
    assert found[0][1].mean() == pytest.approx(120, abs=3)
    with pytest.raises(Unmatched, match="runs from 2027-01-31 06:00:00"):
        recording.near(Moment(START + timedelta(seconds=9), 0), window)
    with pytest.raises(NextlabelError, match="--time-zone"):
        recording.near(Moment(START.replace(tzinfo=None), 0), window)


def test_a_stream_reconnects_and_drops_what_the_model_has_no_time_for(monkeypatch, caplog):
    monkeypatch.setattr(stream, "LAG_SECONDS", 1000)
    with Camera() as camera:
        source = stream.Stream(camera.url)
        shots = filter(None, source)
        for number in range(12):
            camera.show(grey(4 * number))
        camera.hang_up()
        assert [level(next(shots).pixels) for _ in range(12)] == list(range(0, 48, 4))

        for _ in range(10):
            camera.show(grey(100))
        eventually(lambda: len(source._waiting) >= 9)
        monkeypatch.setattr(stream, "LAG_SECONDS", 0.5)
        time.sleep(0.6)
        for _ in range(2):
            camera.show(grey(200))
        eventually(lambda: source.dropped)
        after = [next(shots) for _ in range(2)]
        assert level(after[1].pixels) == 200
        assert after[0].place["frame"] == 12 + source.dropped
    assert camera.connections == 2
    assert "No frames from 127.0.0.1" in caplog.text
    assert "hunter2" not in caplog.text


@pytest.mark.parametrize(
    "url",
    [
        "rtsp://me:hunter2@cam/live",
        "rtsp://me:a/b#@hunter2@cam/live",
        "http://cam/live?password=p@hunter2",
        "rtsp://cam/user=me&password=hunter2&channel=1",
    ],
)
def test_a_cameras_name_holds_no_password(url):
    assert stream.public_name(url).startswith("cam/")
    assert "hunter2" not in stream.public_name(url)


def test_the_spool_is_bounded_and_keeps_a_frame_and_its_id_until_it_has_been_sent(tmp_path):
    spool = Spool(tmp_path, 3500)
    for number in range(5):
        spool.put(Arrival(camera="a", reason="novel"), bytes([number]) * 1000)
    assert (len(spool), spool.discarded) == (3, 2)
    unanswered = next(spool.drain())
    again = list(Spool(tmp_path, 3500).drain())
    assert again[0] == unanswered
    assert [image[0] for *_, image in again] == [2, 3, 4]
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize(
    ("camera", "places"),
    [
        ("Cam 1", [0]),
        ("01", [0]),
        ("cam12", [1]),
        ("2", [0, 1, 2]),
        ("cam-12", [1]),
        ("north", [2]),
        ("south", [0, 1, 2]),
        ("", [0, 1, 2]),
    ],
)
def test_a_logs_camera_narrows_the_recordings_that_name_it(camera, places):
    names = ["cam1_shift.mp4", "CAM_12_shift_1.mp4", "North/2.mp4"]
    recordings = [SimpleNamespace(path=Path(name)) for name in names]
    assert filmed_by(camera, recordings) == [recordings[at] for at in places]
