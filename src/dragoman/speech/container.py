"""Decodes one audio track of a media file with PyAV, and notices when the file is damaged."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from typing import BinaryIO, NoReturn

import av
import av.logging
import numpy as np
from numpy.typing import NDArray

from dragoman.errors import DragomanError, warn
from dragoman.languages.codes import is_language, normalise_language
from dragoman.progress import clock

_FORMATS = (
    "aac,ac3,aiff,amr,ape,asf,au,avi,caf,dsf,dts,dv,eac3,flac,flv,loas,matroska,mov,mp3,mpc,mpc8,mpeg,mpegts,"
    "mxf,nistsphere,nut,ogg,rm,truehd,tta,voc,w64,wav,wtv,wv"
)
"""FFmpeg's names for the formats that hold their own sound. Playlists and scripts are not among them."""
_OPTIONS = {"format_whitelist": _FORMATS, "protocol_whitelist": "none"}
_START_AT_ZERO = ("matroska", "mov")  # In the others, the clock starts wherever the first track does.
_CLOCK_WRAPS = ("mpeg", "mpegts")  # So a step back looks like a leap ahead.
_SKIP_DAMAGE = ("matroska", "ogg")  # They log it and go on, even while the file is being opened.

# In seconds.
_JITTER = 0.04  # Timestamps are rounded, and a smaller step than this is no gap.
_RESTART = 1.0  # A clock that goes further back has been reset, as where two recordings were joined.
_LEAP = 600.0
_SHORTFALL = 0.5  # A codec's padding makes a stated length a little too long.
_RUN = 2.0  # Resampled at once, which costs far less than frame by frame.

_BROKEN_AT_ENDS = 8  # Packets. Tags after the last one look like more.
_REMEDY = "Get a whole copy, or convert it with a program that skips damage, such as ffmpeg."

_UNKNOWN_SIZE = range(0x7F000000, 0x80001000)  # Besides 0 and -1, what is written into a pipe's header.
_LONGEST_OGG_PAGE, _END_OF_STREAM = 65_307, 4
_PACKET = 188
_LOUDEST = 32768  # Floats should be within 1, but some files scale them as integers.


class Track:
    def __init__(
        self, file: BinaryIO, name: str, wanted: int | str | None, rate: int, spoken: str | None = None
    ) -> None:
        self._name, self._rate = name, rate
        self._reached = 0.0
        self._broken_at: float | None = None
        self._is_pipe = not file.seekable()
        if file.seekable() and not file.seek(0, os.SEEK_END):
            raise DragomanError(f"{name} is empty. Get a whole copy.")
        if file.seekable() and _is_cut_short(file):
            raise DragomanError(f"{name} is cut short. {_REMEDY}")
        self._is_ragged = file.seekable() and _is_ragged(file)
        with _ffmpeg_log() as log:
            try:
                self._container = av.open(
                    _Source(file), "r", container_options=_OPTIONS, io_open=self._refuse
                )
            except (av.FFmpegError, UnicodeError) as error:
                if any("moov atom not found" in message for _, _, message in log):
                    raise DragomanError(
                        f"{name} is cut short or damaged: its index is missing. Get a whole copy."
                    ) from error
                raise DragomanError(
                    f"{name} is damaged, or is not audio or video. Give the media file itself, "
                    "not a playlist or a link to it."
                ) from error
        try:
            self._format = self._container.format.name.split(",")[0]
            if self._format in _SKIP_DAMAGE and self._reports_damage(log):
                raise DragomanError(f"{name} is damaged or cut short. {_REMEDY}")
            self._stream = self._choose(wanted, spoken)
        except BaseException:
            self.close()
            raise
        self._has_partial_packet = self._reports_partial_packet(log)  # Opening looks at both ends.
        start = (self._container.start_time or 0) / av.time_base
        self._origin = 0.0 if self._format in _START_AT_ZERO else start
        is_guess = any("Estimating duration" in message for _, _, message in log)
        self._stated_end = None if is_guess or self._format in _CLOCK_WRAPS else self._track_end()
        length = self._container.duration
        self.duration = length / av.time_base if length and length > 0 else None

    def close(self) -> None:
        with _ffmpeg_log():
            self._container.close()

    def read(self) -> Iterator[tuple[int, NDArray[np.float32]]]:
        """Mono samples, and where they start. They never overlap."""
        resampler, form, position, written = None, None, 0, 0
        for start, frame in self._runs():
            parts = []
            with _ffmpeg_log():
                if resampler and (start is not None or frame is None or _form(frame) != form):
                    parts.append((position, _mono(resampler.resample(None))))
                    position += len(parts[-1][1])
                    resampler = None
                if frame is not None:
                    if not resampler:
                        layout = "stereo" if frame.layout.nb_channels == 2 else "mono"
                        resampler, form = av.AudioResampler("fltp", layout, self._rate), _form(frame)
                    position = position if start is None else round(start * self._rate)
                    try:
                        parts.append((position, _mono(resampler.resample(frame))))
                    except (av.FFmpegError, ValueError) as error:
                        raise DragomanError(
                            f"Cannot mix the channels of {self._name}. Convert it to mono or stereo."
                        ) from error
                    position += len(parts[-1][1])
            for first, samples in parts:
                overlap = max(written - first, 0)
                if len(samples) > overlap:
                    yield first + overlap, samples[overlap:]
                    written = first + len(samples)
        if not written:
            raise DragomanError(f"The audio track of {self._name} is empty. Check the file in a player.")

    def _runs(self) -> Iterator[tuple[float | None, av.AudioFrame | None]]:
        """Frames joined into longer ones, with a time if they do not follow the last. None ends them."""
        fifo, form, start, shift = av.AudioFifo(), None, None, -self._origin
        for frame in self._frames():
            step = 0.0 if frame.time is None else frame.time + shift - self._reached
            if form and (step < -_RESTART or (step > _LEAP and self._format in _CLOCK_WRAPS)):
                shift, step = shift - step, 0.0
            if form and step > _SHORTFALL and self._format in _CLOCK_WRAPS:  # They leave no other sign.
                warn(f"{self._name} has a gap at {clock(self._reached)}, and may be damaged there.")
            moves = form is None or abs(step) > _JITTER
            if moves or _form(frame) != form or fifo.samples >= _RUN * frame.sample_rate:
                if fifo.samples:
                    yield start, fifo.read()
                self._reached += step if moves else 0.0
                fifo, form, start = av.AudioFifo(), _form(frame), self._reached if moves else None
            self._reached += frame.samples / frame.sample_rate
            frame.pts = None
            fifo.write(frame)
        if fifo.samples:
            yield start, fifo.read()
        yield None, None
        if self._stated_end and self._reached < self._stated_end - _SHORTFALL:
            raise DragomanError(
                f"{self._name} is cut short or damaged: its sound ends at {clock(self._reached)}, "
                f"and should last until {clock(self._stated_end)}. {_REMEDY}"
            )
        # A whole recording of a broadcast may end anywhere, and so may raw samples of unknown length.
        may_end_anywhere = self._format in _CLOCK_WRAPS or self._stream.codec_context.name.startswith("pcm")
        if self._has_partial_packet and not may_end_anywhere:
            raise DragomanError(f"{self._name} is cut short at {clock(self._reached)}. {_REMEDY}")
        if self._broken_at is not None or self._is_ragged or self._has_partial_packet:
            warn(f"{self._name} may be damaged or cut short. It breaks off at {clock(self._reached)}.")

    def _frames(self) -> Iterator[av.AudioFrame]:
        """A stream may begin and end in the middle of a packet. Anywhere else, a broken one is an error."""
        packets, failed = self._container.demux(self._stream), 0
        # FFmpeg decodes a short MP3 frame without a word, but frames with one header have one size.
        sizes: dict[bytes, int] = {}
        while True:
            with _ffmpeg_log() as log:
                try:
                    packet = next(packets, None)
                except (av.FFmpegError, IndexError) as error:
                    raise self._damaged() from error
                try:
                    frames = packet.decode() if packet is not None else []
                except av.FFmpegError:
                    if packet is not None and bytes(packet).startswith(b"ID3"):  # MP3 files were joined here.
                        continue
                    frames, failed = None, failed + 1
            is_partial = self._reports_partial_packet(log)
            self._has_partial_packet |= is_partial
            if self._format == "mp3" and packet is not None and packet.size:
                self._is_ragged = packet.size < sizes.setdefault(bytes(packet)[:3], packet.size)
            if (frames is None or is_partial) and self._reached and self._broken_at is None:
                self._broken_at = self._reached
            is_over = self._stated_end and abs(self._reached - self._stated_end) < _SHORTFALL  # Tags follow.
            goes_on = self._broken_at is not None and self._reached > self._broken_at + _SHORTFALL
            if goes_on or failed > _BROKEN_AT_ENDS or (self._reports_damage(log) and not is_over):
                raise self._damaged()
            if packet is None:
                return
            yield from (frame for frame in frames or () if frame.samples and frame.sample_rate)

    def _choose(self, wanted: int | str | None, spoken: str | None) -> av.AudioStream:
        tracks = list(self._container.streams.audio)
        if not tracks:
            raise DragomanError(f"{self._name} has no audio track. Give a file that has sound.")
        if wanted is None:
            fitting = sorted(tracks, key=lambda each: not each.disposition & av.stream.Disposition.default)
            if spoken and _language(fitting[0]):  # With no label, it may well be in that language.
                fitting = [
                    each for each in fitting if _language(each) == normalise_language(spoken)
                ] or fitting
        elif str(wanted).isdecimal():
            fitting = [each for number, each in enumerate(tracks, 1) if number == int(wanted)]
        else:
            language = normalise_language(str(wanted))
            fitting = [each for each in tracks if _language(each) == language]
        if not fitting:
            known = (f"{n} ({_language(each) or 'no stated language'})" for n, each in enumerate(tracks, 1))
            raise DragomanError(f"{self._name} has no audio track {wanted}. Choose from: {', '.join(known)}.")
        chosen = fitting[0]
        if chosen.codec_context is None:
            raise DragomanError(f"Cannot decode the sound of {self._name}. Convert it to WAV or FLAC.")
        chosen.codec_context.thread_count = 1
        for stream in self._container.streams:
            if stream.index != chosen.index:
                stream.discard = av.stream.Discard.all
        return chosen

    def _track_end(self) -> float | None:
        """Beside other tracks, most formats state only the length of the longest."""
        stream = self._stream
        others = [
            s for s in self._container.streams if not s.disposition & av.stream.Disposition.attached_pic
        ]
        if not (stream.duration and stream.time_base) or (len(others) > 1 and self._format != "mov"):
            return None
        return float(stream.duration * stream.time_base)

    def _reports_damage(self, log: list[tuple[int, str, str]]) -> bool:
        return any(level <= av.logging.ERROR and by == self._container.format.name for level, by, _ in log)

    def _reports_partial_packet(self, log: list[tuple[int, str, str]]) -> bool:
        """A WAV of unknown size always ends in one."""
        report = f"Packet corrupt (stream = {self._stream.index},"
        return self._format != "wav" and any(report in message for _, _, message in log)

    def _damaged(self) -> DragomanError:
        if self._is_pipe and self._format == "mov" and not self._reached:
            return DragomanError(
                f"{self._name} cannot be read from a pipe, since an MP4 file may keep its index at its end. "
                "Save it as a file, and name that."
            )
        place = clock(self._broken_at or self._reached)
        return DragomanError(f"{self._name} is damaged or cut short at {place}. {_REMEDY}")

    def _refuse(self, *_: object) -> NoReturn:
        raise DragomanError(f"{self._name} refers to another file or address. Give the media file itself.")


class _Source:
    """A file without its name, so that its content alone decides how it is read."""

    def __init__(self, file: BinaryIO) -> None:
        self.read = file.read
        if file.seekable():
            self.seek, self.tell = file.seek, file.tell


@contextmanager
def _ffmpeg_log() -> Iterator[list[tuple[int, str, str]]]:
    """What FFmpeg says on this thread. Of damage that it skips, it gives no other sign."""
    av.logging.set_skip_repeated(False)
    if (av.logging.get_level() or 0) < av.logging.WARNING:
        av.logging.set_level(av.logging.WARNING)
    with av.logging.Capture() as log:
        yield log


def _is_cut_short(file: BinaryIO) -> bool:
    """For the formats in which FFmpeg takes whatever is there for the whole."""
    head, page, size = _ends(file)
    if head[:4] in (b"RIFF", b"FORM"):
        stated = int.from_bytes(head[4:8], "little" if head[:4] == b"RIFF" else "big")
        return size < stated < 0xFFFFFF00 and stated not in _UNKNOWN_SIZE
    if head[:4] == b"OggS":
        return len(page) < 27 or len(page) < 27 + page[26] + sum(page[27 : 27 + page[26]])
    return False


def _is_ragged(file: BinaryIO) -> bool:
    """Whether an Ogg file lacks its last page, or a transport stream ends within a packet."""
    head, page, size = _ends(file)
    if head[:4] == b"OggS":
        return not page[5] & _END_OF_STREAM
    return head[:1] == head[_PACKET:] == b"G" and size % _PACKET > 0


def _ends(file: BinaryIO) -> tuple[bytes, bytes, int]:
    """The first bytes, the last Ogg page if there is one, and the size."""
    size = file.seek(0, os.SEEK_END)
    file.seek(max(size - _LONGEST_OGG_PAGE, 0))
    tail = file.read()
    file.seek(0)
    head = file.read(_PACKET + 1)
    file.seek(0)
    return head, tail[tail.rfind(b"OggS\0") :], size


def _language(stream: av.AudioStream) -> str | None:
    label = stream.language or ""
    return normalise_language(label) if label.isalpha() and is_language(label) else None


def _form(frame: av.AudioFrame) -> tuple[object, ...]:
    return frame.sample_rate, frame.layout.name, frame.format.name


def _mono(frames: list[av.AudioFrame]) -> NDArray[np.float32]:
    if not frames:
        return np.zeros(0, np.float32)
    channels = np.nan_to_num(np.hstack([frame.to_ndarray() for frame in frames]), posinf=0, neginf=0)
    channels = channels.clip(-_LOUDEST, _LOUDEST)
    if len(channels) == 1:
        return channels[0]
    both, between = channels[0] + channels[1], channels[0] - channels[1]
    # A microphone that is wired the wrong way round on one side would cancel itself.
    return (between if np.square(between).sum() > 10 * np.square(both).sum() else both) / 2
