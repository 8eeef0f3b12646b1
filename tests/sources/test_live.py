"""Streams, video devices, and the thread that keeps a camera open."""

import contextlib
import io
import os
import random
import socket
import socketserver
import subprocess
import threading
import time
from itertools import count, pairwise
from pathlib import Path

import av
import numpy as np
import psutil
import pytest
from harness import DEADLINE_S, free_udp_port
from PIL import Image
from sources.films import assert_same_pictures, pictures, write_video

from ringnavd import Camera, InputError
from ringnavd.sources import live, open_source
from ringnavd.sources.address import stream_identity, without_secrets
from ringnavd.sources.base import Capture, Frame, NoCameraError
from ringnavd.sources.lens import Lens
from ringnavd.sources.settings import SourceSettings
from ringnavd.sources.stream import ArrivalClock, StreamCamera

TS_PACKET_BYTES = 188
MJPEG_HEADER = b"HTTP/1.0 200 OK\r\nContent-Type: multipart/x-mixed-replace;boundary=frame\r\n\r\n"


@pytest.fixture
def serve():
    """`serve(send)` listens on a free port of loopback, calls `send(socket)` for each client, and returns the port."""
    servers = []

    def start(send):
        servers.append(server := socketserver.ThreadingTCPServer(("127.0.0.1", 0), lambda client, *_: send(client)))
        server.daemon_threads, server.handle_error = True, lambda *_: None
        threading.Thread(target=server.serve_forever, args=[0.05], daemon=True).start()
        return server.server_address[1]

    yield start
    for server in servers:
        server.shutdown()
        server.server_close()


@pytest.fixture
def started(monkeypatch):
    monkeypatch.setattr(live, "CLOSE_WAIT_S", 0.3)
    sources = []

    def start(source):
        if isinstance(source, str):
            source = open_source(SourceSettings(source=source, fov_deg=70))
        sources.append(source)
        source.start(False, pytest.fail)
        return source

    yield start
    for source in sources:
        source.close()


def outcome(source):
    try:
        return source.read(0.25)
    except NoCameraError as problem:
        return str(problem)


def next_capture(source, wait_until):
    return wait_until(lambda: isinstance(result := outcome(source), Capture) and result)


def test_an_mjpeg_camera_is_tracked_and_reopened_and_its_password_is_kept(serve, start_daemon, recording):
    frames, sending = pictures(recording, 60), threading.Event()

    def send(client):
        client.recv(4096)
        client.sendall(MJPEG_HEADER)
        for pixels in (frames + frames[-2:0:-1]) * 20:
            Image.fromarray(pixels).save(jpeg := io.BytesIO(), "JPEG", quality=90)
            part = b"--frame\r\nContent-Type: image/jpeg\r\nContent-Length: %d\r\n\r\n" % jpeg.tell()
            client.sendall(part + jpeg.getvalue() + b"\r\n")
            time.sleep(1 / 30)
            sending.wait(60)

    sending.set()
    address = f"127.0.0.1:{serve(send)}"
    daemon = start_daemon("--source", f"http://pilot:hunter2@{address}/video;key=hunter2", "--fov", 70)
    daemon.wait_for_state("tracking")
    assert daemon.status()["setup"].items() >= {"kind": "stream", "live": True, "source": f"http://{address}"}.items()
    sending.clear()
    daemon.wait_for(lambda status: address in (status["estimate"]["problem"] or ""))
    sending.set()
    daemon.wait_for_state("tracking")
    assert daemon.stop() == 0
    assert not [
        path for path in daemon.data_dir.parent.rglob("*") if path.is_file() and b"hunter2" in path.read_bytes()
    ]


def test_an_h264_stream_is_timed_by_its_own_stamps(serve, started, wait_until, recording, tmp_path):
    content = write_video(tmp_path / "a.ts", pictures(recording, 60)).read_bytes()

    def send(client):
        for piece in np.array_split(np.frombuffer(content, np.uint8), 20):  # in bursts, unlike the stamps
            client.sendall(piece)
            time.sleep(0.12)

    source = started(f"tcp://127.0.0.1:{serve(send)}")
    captures = [next_capture(source, wait_until) for _ in range(4)]
    assert captures[0].frame.pixels.shape == (240, 320)
    for before, after in pairwise(captures):
        assert after.frame.t - before.frame.t == pytest.approx((after.dropped + 1) / 25)


def test_a_streams_black_bars_are_cut_off(serve, originals, tmp_path):
    content = write_video(tmp_path / "a.ts", [np.pad(one, [(0, 0), (54, 54)]) for one in originals[:8]]).read_bytes()
    port = serve(lambda client: client.sendall(content))
    with contextlib.closing(
        StreamCamera(f"tcp://127.0.0.1:{port}", False, SourceSettings(fov_deg=70)).connect(False)
    ) as captures:
        capture = next(captures)
    assert_same_pictures([capture.frame], originals[:1], within=1)
    assert capture.lens.camera == Camera.from_fov(320, 240, 70)


@pytest.mark.parametrize("codec", ["libx264", "libx265"])
def test_no_frame_that_is_drawn_from_a_damaged_one_is_used(serve, recording, tmp_path, codec):
    frames, tuning = pictures(recording, 40), "keyint=10:min-keyint=10:scenecut=0:bframes=0:qp=10:log-level=none"
    options = {"preset": "ultrafast", f"{codec[3:]}-params": tuning}
    with av.open(path := write_video(tmp_path / "a.ts", frames, codec=codec, options=options)) as whole:
        lost_at, first_s = [packet.pos for packet in whole.demux()][14] + TS_PACKET_BYTES, whole.start_time / 1e6
    content = path.read_bytes()
    port = serve(lambda client: client.sendall(content[:lost_at] + content[lost_at + 7 * TS_PACKET_BYTES :]))
    used = {}
    with contextlib.suppress(NoCameraError):
        for capture in StreamCamera(f"tcp://127.0.0.1:{port}", False, SourceSettings(fov_deg=70)).connect(False):
            used[round((capture.frame.t - first_s) * 25)] = capture
    assert {*range(13), *range(20, 40)} <= used.keys() <= {*range(14), *range(20, 40)}
    assert sum(capture.dropped + 1 for capture in used.values()) == 40
    assert_same_pictures([capture.frame for capture in used.values()], [frames[index] for index in used], within=2)


def rtp_datagrams(frames, codec, more_tuning):
    """Those of each frame, with a key frame every ten."""
    sent, tuning = [], "keyint=10:min-keyint=10:scenecut=0:qp=20:repeat-headers=1:log-level=none" + more_tuning
    with socket.socket(type=socket.SOCK_DGRAM) as catcher:
        catcher.bind(("127.0.0.1", 0))
        catcher.setblocking(False)
        url = f"udp://127.0.0.1:{catcher.getsockname()[1]}?pkt_size=1000"
        with av.open(url, "w", format="rtp", container_options={"rtpflags": "skip_rtcp"}) as sender:
            options = {"preset": "ultrafast", "tune": "zerolatency", f"{codec[3:]}-params": tuning}
            stream = sender.add_stream(codec, 25, options)
            stream.width, stream.height = 320, 240
            for pixels in frames:
                sender.mux(stream.encode(av.VideoFrame.from_ndarray(np.dstack([pixels] * 3), "rgb24")))
                sent.append([])
                with contextlib.suppress(BlockingIOError):
                    while True:
                        sent[-1].append(catcher.recv(2000))
    return sent


@pytest.mark.parametrize(
    ("codec", "tuning", "lost"),
    [("libx264", "", slice(None)), ("libx265", "", slice(1, 2)), ("libx264", ":intra-refresh=1", slice(None))],
)
def test_no_frame_that_follows_a_lost_rtp_packet_is_used(recording, wait_until, tmp_path, codec, tuning, lost):
    """The decoders notice neither a whole frame that is missing, nor a hole in one of H.265."""
    frames, port, done, used = pictures(recording, 60), free_udp_port(), threading.Event(), []
    datagrams = rtp_datagrams(frames, codec, tuning)
    del datagrams[34][lost]
    (session := tmp_path / "fpv.sdp").write_text(
        f"c=IN IP4 127.0.0.1\nm=video {port} RTP/AVP 96\na=rtpmap:96 H{codec[4:]}/90000\n"
    )

    def send():
        wait_until(lambda: any(one.laddr.port == port for one in psutil.Process().net_connections("udp")))
        with socket.socket(type=socket.SOCK_DGRAM) as sender:
            for of_frame in datagrams:
                for datagram in of_frame:
                    sender.sendto(datagram, ("127.0.0.1", port))
                done.wait(1 / 25)

    (sending := threading.Thread(target=send)).start()
    with contextlib.suppress(NoCameraError):
        for capture in StreamCamera(str(session), False, SourceSettings(fov_deg=70)).connect(False):
            misses = [np.abs(capture.frame.pixels.astype(int) - frame).mean() for frame in frames]
            used.append(int(np.argmin(misses)))
            assert min(misses) < 3
            if used[-1] >= 52:
                break
    done.set()
    sending.join()
    assert used[-1] >= 52
    assert not set(used) & set(range(34, 40))


@pytest.mark.parametrize(("scheme", "packing"), [("udp", "mpegts"), ("rtp", "rtp_mpegts"), ("rtp", "rtp")])
def test_a_udp_sender_may_go_away_and_come_back(started, wait_until, recording, tmp_path, scheme, packing):
    port = free_udp_port()
    url, session = f"{scheme}://127.0.0.1:{port}", tmp_path / "fpv.sdp"
    session.write_text(f"c=IN IP4 127.0.0.1\nm=video {port} RTP/AVP 96\na=rtpmap:96 H264/90000\n")
    source, frames = started(str(session) if packing == "rtp" else url), pictures(recording, 10)

    def capture_while_sending():
        began_s = time.monotonic()  # the last frame of the earlier sender comes out only now, with its true age
        with av.open(url, "w", format=packing) as sender:
            stream = sender.add_stream("libx264", 30, {"preset": "ultrafast", "tune": "zerolatency", "g": "5"})
            stream.width, stream.height = 320, 240
            for index in range(30 * DEADLINE_S):
                sender.mux(stream.encode(av.VideoFrame.from_ndarray(frames[index % len(frames)], "gray")))
                time.sleep(1 / 30)
                with contextlib.suppress(NoCameraError):
                    if (capture := source.read(0)) and capture.captured_s > began_s:
                        return capture

    first = capture_while_sending()
    wait_until(lambda: "no frames" in str(outcome(source)))
    assert capture_while_sending().frame.t > first.frame.t + 1


@pytest.mark.parametrize(
    ("url", "shown"),
    [
        ("rtsp://me:p@ss@camera:554/live?key=1", "rtsp://camera:554"),
        ("rtsp://camera/user=admin_password=1.sdp", "rtsp://camera"),
        ("RTMP://[::1]/live/key", "RTMP://[::1]"),
        ("rtsp://camera/a?user=me@x.org&pass=1", "rtsp://..."),
        ("radio://0/80/2M", "radio://0/80/2M"),
    ],
)
def test_what_is_shown_of_a_url(url, shown):
    assert without_secrets(url) == shown


def test_no_mangled_url_shows_its_secret():
    rng = random.Random(0)
    for _ in range(2000):
        secret = "".join(rng.choices(["@", "/", "?", ":", "#", " ", "&", "Z"], k=4)) + "Z"
        place = rng.choice(["me:{}@camera/a", "camera/{}", "camera?key={}", "me:{0}@camera/{0}?key={0}"])
        url = "rtsp://" + place.format(secret)
        assert "Z" not in without_secrets(url), url


def test_a_streams_identity_has_its_path_but_not_its_password():
    assert stream_identity("rtsp://me:pass@camera/left?key=1") == "rtsp://camera/left"


def test_a_file_behind_a_url_does_not_pass_for_a_live_camera(serve, started, wait_until, originals, tmp_path):
    content = write_video(tmp_path / "a.mkv", originals).read_bytes()
    source = started(f"tcp://127.0.0.1:{serve(lambda client: client.sendall(content))}")
    assert "not a live stream" in wait_until(lambda: "tcp:" in str(result := outcome(source)) and result)


def test_a_webcam_is_tracked_and_reopened_after_it_hangs(start_daemon, recording, tmp_path):
    driver, memory, hung = tmp_path / "driver.so", tmp_path / "frames", tmp_path / "hung"
    subprocess.run(["cc", "-shared", "-fPIC", "-o", driver, Path(__file__).with_name("fake_v4l2.c")], check=True)
    yuyv = [np.dstack([grey, np.full_like(grey, 128)]).tobytes() for grey in pictures(recording, 16)]
    memory.write_bytes(b"".join(frame.ljust(1 << 18, b"\0") for frame in yuyv + yuyv[-2:0:-1]))
    env = {"LD_PRELOAD": str(driver), "FAKE_V4L2_MEMORY": str(memory), "FAKE_V4L2_HUNG": str(hung)}
    daemon = start_daemon("--source", "/dev/video-fake", "--fov", 70, "--fps", 20, env=env)
    first = daemon.wait_for_state("tracking")
    assert daemon.status()["setup"].items() >= {"kind": "device", "live": True}.items()
    assert abs(first["rate_dps"]) > 0
    hung.touch()
    daemon.wait_for(lambda status: "it is sending nothing" in (status["estimate"]["problem"] or ""))
    hung.unlink()
    assert daemon.wait_for_state("tracking")["t"] > first["t"] + 2


def test_a_device_that_is_missing_or_no_camera_says_so(started, wait_until):
    terminal, device = os.openpty()
    missing, wrong = started("/dev/video-absent"), started(os.ttyname(device))
    wait_until(lambda: "it is missing" in str(outcome(missing)))
    wait_until(lambda: "not a V4L2 camera" in str(outcome(wrong)))
    os.close(terminal)
    os.close(device)


@pytest.mark.parametrize(("source", "message"), [("/dev/video-absent", "--fov"), ("file:///a.mp4", "rtsp")])
def test_what_can_never_work_stops_the_start(source, message):
    with pytest.raises(InputError, match=message):
        open_source(SourceSettings(source=source))


def test_a_missing_session_file_stops_the_start():
    with pytest.raises(InputError, match="cannot read the stream's description"):
        open_source(SourceSettings(source="absent.sdp", fov_deg=70))


def test_a_backlog_shows_as_age():
    clock = ArrivalClock()
    arrivals_s = [100.05, 100.1, 100.5, 100.5, 100.5, 100.5]
    captured_s = [clock.captured_s(7 + index / 10, arrived_s) for index, arrived_s in enumerate(arrivals_s)]
    assert captured_s == pytest.approx([100.05, 100.1, 100.2, 100.3, 100.4, 100.5], abs=1e-3)


def test_a_backlog_that_lasts_reopens_the_stream():
    clock = ArrivalClock()
    clock.captured_s(0, 100)
    assert clock.captured_s(1, 101.5) == pytest.approx(101, abs=0.01)
    with pytest.raises(InputError, match="fallen behind"):
        clock.captured_s(3, 103.5)


def scripted(times, done):
    lens = Lens(Camera.from_fov(64, 48, 60), "a test")

    def connect(colour):
        for index, t in zip(count(), times):
            yield Capture(Frame(np.full((48, 64), index, np.uint8), t), lens, time.monotonic())
        done.set()
        threading.Event().wait()

    return live.LiveCamera("test", connect, SourceSettings())


def test_only_the_newest_frame_is_handed_over_and_the_rest_are_counted(started):
    source = started(scripted([0.0, 0.1, 0.2, 0.3], done := threading.Event()))
    assert done.wait(60)
    capture = source.read(1)
    assert (capture.frame.pixels[0, 0], capture.dropped) == (3, 3)


def test_a_jump_in_the_cameras_clock_is_bridged(started):
    source = started(scripted([5000.0, 5000.1, 0.0, 0.1, 90000.0, 90000.1], done := threading.Event()))
    assert done.wait(60)
    assert 0.3 < source.read(1).frame.t < 60


def test_a_driver_that_never_answers_ends_the_daemon(started, wait_until, monkeypatch):
    monkeypatch.setattr(live, "STUCK_AFTER_S", 0.1)
    source = started(scripted([], threading.Event()))
    with pytest.raises(InputError, match="driver has not answered"):
        wait_until(lambda: outcome(source) and False)
