"""Any ordinary file gives its sound at the container's times, and a bad one gives an error."""

import io
import socket
import tracemalloc

import av
import numpy as np
import pytest
from support.resources import data_file
from support.sounds import decoded, encoded, headerless, tone

from dragoman.errors import DragomanError, DragomanWarning
from dragoman.speech.audio import RATE, Samples, open_recording
from dragoman.speech.excerpts import find_speech, pack

KINDS = [
    ("wav", "pcm_s16le", 8_000),
    ("aiff", "pcm_s16be", 16_000),
    ("flac", "flac", 44_100),
    ("mp3", "libmp3lame", 22_050),
    ("ogg", "libopus", 48_000),
    ("webm", "libopus", 48_000),
    ("matroska", "aac", 32_000),
    ("mp4", "aac", 16_000),
    ("adts", "aac", 16_000),
    ("mpegts", "mp2", 32_000),
    ("avi", "libmp3lame", 16_000),
    ("asf", "wmav2", 32_000),
]
each_kind = pytest.mark.parametrize(("format", "codec", "rate"), KINDS)


class Pipe(io.BytesIO):
    def seekable(self):
        return False


def pitch(samples):
    return np.fft.rfftfreq(len(samples), 1 / RATE)[np.abs(np.fft.rfft(samples)).argmax()]


def loud_stretches(samples):
    loud = np.abs(samples[: len(samples) // 160 * 160]).reshape(-1, 160).max(axis=1) > 0.1
    return np.flatnonzero(np.diff(loud, prepend=False, append=False)) / 100


@each_kind
@pytest.mark.filterwarnings("error")
def test_each_format_gives_its_sound(format, codec, rate):
    samples = decoded(encoded(tone(3, rate=rate), format, codec, rate))
    assert len(samples) / RATE == pytest.approx(3, abs=0.2)
    assert pitch(samples) == pytest.approx(440, abs=1)


@each_kind
@pytest.mark.filterwarnings("error::dragoman.errors.DragomanWarning")
def test_a_file_that_is_cut_short_never_passes_for_whole(format, codec, rate):
    whole = encoded(tone(6, rate=rate), format, codec, rate)
    with pytest.raises((DragomanError, DragomanWarning), match=r"cut short|damaged"):
        decoded(whole[: len(whole) * 3 // 5 + 1])


@pytest.mark.parametrize(("format", "codec", "rate"), KINDS[2:-1])
@pytest.mark.filterwarnings("error::dragoman.errors.DragomanWarning")
def test_damage_in_the_middle_is_noticed(format, codec, rate):
    whole = bytearray(encoded(tone(20, rate=rate), format, codec, rate))
    whole[len(whole) // 2 : len(whole) * 7 // 10] = bytes(len(whole) * 7 // 10 - len(whole) // 2)
    with pytest.raises(DragomanWarning if format == "mpegts" else DragomanError, match="damaged"):
        decoded(bytes(whole))


@pytest.mark.parametrize(("format", "codec"), [("flv", "aac"), ("adts", "aac")])
def test_a_file_that_ends_within_a_packet_is_refused_though_no_length_tells(format, codec):
    whole = encoded(tone(6, rate=32_000), format, codec, 32_000)
    with pytest.raises(DragomanError, match="cut short"):
        decoded(whole[: len(whole) * 3 // 5 + 1])


@pytest.mark.filterwarnings("error")
def test_an_mpeg_audio_stream_with_no_stated_length_is_named_if_it_ends_within_a_frame():
    whole = encoded(tone(6, rate=32_000), "mp2", "mp2", 32_000)
    assert len(decoded(whole)) / RATE == pytest.approx(6, abs=0.2)
    with pytest.warns(DragomanWarning, match="breaks off at 0:0[34]"):
        decoded(whole[: len(whole) * 3 // 5 + 1])


def test_an_ogg_file_that_lacks_its_last_page_is_named():
    whole = encoded(tone(4, rate=48_000), "ogg", "libopus", 48_000)
    with pytest.warns(DragomanWarning, match="breaks off"):
        decoded(whole[: whole.rfind(b"OggS")])


@pytest.mark.filterwarnings("error")
def test_a_wav_written_into_a_pipe_is_whole():
    wav = bytearray(encoded(tone(1.01), "wav", "pcm_s16le"))
    for place in (4, wav.index(b"data") + 4):
        wav[place : place + 4] = b"\xff" * 4
    assert len(decoded(bytes(wav))) == len(decoded(Pipe(wav))) == 16_160


def test_a_whole_mp4_in_a_pipe_is_not_called_damaged():
    with pytest.raises(DragomanError, match="cannot be read from a pipe"):
        decoded(Pipe(encoded(tone(30), "mp4", "aac")))


@pytest.mark.parametrize(("format", "codec", "copies"), [("mp3", "libmp3lame", 2), ("flac", "flac", 1)])
@pytest.mark.filterwarnings("error")
def test_tags_between_and_after_the_sound_are_no_damage(format, codec, copies):
    tagged = encoded(tone(9), format, codec) * copies + b"TAG".ljust(128, b"\0")
    assert len(decoded(tagged)) / RATE == pytest.approx(9 * copies, abs=0.2)


def test_gaps_in_the_timestamps_are_kept():
    samples = decoded(encoded({2: tone(1), 3.5: tone(1), 40: tone(1)}, "matroska", "pcm_s16le"))
    assert loud_stretches(samples) == pytest.approx([2, 3, 3.5, 4.5, 40, 41], abs=0.02)


def test_a_gap_of_a_year_takes_no_time():
    year = 365 * 86_400
    with open_recording(
        io.BytesIO(encoded({0: tone(1), year: tone(1)}, "matroska", "pcm_s16le"))
    ) as recording:
        assert len(list(recording.blocks())) <= 3
    assert recording.duration == pytest.approx(year + 1, abs=0.01)


def test_joined_streams_follow_each_other_whatever_their_form():
    first = encoded({100: tone(2, rate=32_000)}, "mpegts", "mp2", 32_000)
    second = encoded({7: np.stack([tone(2, 880, 48_000)] * 2)}, "mpegts", "mp2", 48_000, "stereo")
    samples = decoded(first + second)
    assert len(samples) / RATE == pytest.approx(4, abs=0.2)
    assert [pitch(samples[:RATE]), pitch(samples[-RATE:])] == [440, 880]


def test_a_late_track_stays_in_step_and_can_be_chosen():
    video = data_file("speech/video/late-audio.mkv")
    first, second = decoded(video), decoded(video, 2)
    for samples in (first, second):
        assert np.flatnonzero(samples)[0] / RATE == pytest.approx(4.9, abs=0.15)
    assert len(first) != len(second)
    with pytest.raises(DragomanError, match=r"no audio track 3\. Choose from: 1 .*, 2 "):
        decoded(video, 3)


def test_a_track_is_chosen_by_its_language():
    file = io.BytesIO()
    with av.open(file, "w", format="matroska") as container:
        streams = {hertz: container.add_stream("pcm_s16le", rate=RATE, layout="mono") for hertz in (300, 600)}
        streams[300].metadata["language"], streams[600].metadata["language"] = "eng", "ger"
        for hertz, stream in streams.items():
            frame = av.AudioFrame.from_ndarray(tone(1, hertz)[None], format="flt", layout="mono")
            frame.rate, frame.pts = RATE, 0
            container.mux(stream.encode(frame))
    assert [pitch(decoded(file.getvalue(), track)) for track in (None, "de", "2")] == [300, 600, 600]


@pytest.mark.parametrize(
    ("layout", "gains"),
    [("stereo", [1, 1]), ("stereo", [0, 1]), ("stereo", [1, -1]), ("5.1", [0, 0, 1, 0, 0, 0])],
)
def test_no_channel_is_lost_in_the_mix(layout, gains):
    samples = decoded(encoded(np.float32(gains)[:, None] * tone(1), "flac", "flac", layout=layout))
    assert samples.max() > 0.08


def test_samples_that_are_no_numbers_are_silence():
    samples = tone(1)
    samples[5:8] = np.nan, np.inf, 1e30
    assert np.abs(decoded(encoded(samples, "wav", "pcm_f32le"))).max() <= 32768


def test_headerless_samples():
    np.testing.assert_allclose(decoded(headerless(tone(12))), tone(12), atol=1e-4)
    with pytest.raises(DragomanError, match="middle of a sample"):
        decoded(Samples(io.BytesIO(bytes(33))))


def test_a_file_with_no_sound_is_refused(tmp_path):
    with av.open(tmp_path / "mute.mp4", "w") as container:
        stream = container.add_stream("mpeg4", width=16, height=16)
        container.mux([*stream.encode(av.VideoFrame(16, 16, "yuv420p")), *stream.encode(None)])
    with pytest.raises(DragomanError, match=r"mute\.mp4 has no audio track"):
        decoded(tmp_path / "mute.mp4")
    for data, reason in (
        (b"", "is empty"),
        (b"Some text.\n" * 500, "not audio or video"),
        (encoded(tone(6), "mp4", "aac")[:5000], "cut short or damaged: its index is missing"),
    ):
        with pytest.raises(DragomanError, match=reason):
            decoded(data)


def test_the_limit_holds_whether_or_not_the_length_is_stated():
    with pytest.raises(DragomanError, match="limit of 0:02"), open_recording(headerless(tone(3)), longest=2):
        pass
    stream = headerless(tone(3))
    stream.file.seekable = lambda: False
    with open_recording(stream, longest=2) as recording, pytest.raises(DragomanError, match="limit"):
        list(recording.blocks())


def test_an_input_opens_no_other_file_or_address(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "other.ts").write_bytes(encoded(tone(1, rate=32_000), "mpegts", "mp2", 32_000))
    with socket.create_server(("127.0.0.1", 0)) as server:
        address = f"http://127.0.0.1:{server.getsockname()[1]}/other.ts"
        for target in ("other.ts", address):
            for name, text in {
                "list.m3u8": f"#EXTM3U\n#EXT-X-TARGETDURATION:1\n#EXTINF:1,\n{target}\n#EXT-X-ENDLIST\n",
                "script.mp4": f"ffconcat version 1.0\nfile {target}\n",
            }.items():
                (tmp_path / name).write_text(text)
                with pytest.raises(DragomanError, match="not a playlist"):
                    decoded(tmp_path / name)
        for name in (address, "concat:other.ts|other.ts", "file:other.ts"):
            with pytest.raises(DragomanError, match="Cannot read"):
                decoded(name)
        server.setblocking(False)
        with pytest.raises(BlockingIOError):
            server.accept()


@pytest.mark.slow
def test_memory_does_not_grow_with_the_length():
    def peak(seconds):
        audio = io.BytesIO(encoded(tone(seconds, rate=8_000), "wav", "pcm_u8", 8_000))
        tracemalloc.start()
        with open_recording(audio) as recording:
            assert not list(pack(find_speech(recording.blocks())))
        most = tracemalloc.get_traced_memory()[1]
        tracemalloc.stop()
        return most

    assert peak(240) < 1.1 * peak(60)
