"""The routes for recordings: with OpenAI's own client, as Bazarr calls them, and on the page."""

import json
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import openai
import pysubs2
import pytest
from openai.types.audio import TranscriptionVerbose
from playwright.sync_api import expect
from support.browsers import PHONE, chromium, watched_page
from support.hearing import Script, said, silent_wav
from support.resources import WAIT, data_file, hub_model
from support.servers import answer_on, command_here, pairs_of, running, until

from dragoman import DragomanError, Translator, serve
from dragoman.speech.audio import open_recording

HEARD = said("The house is small.", 1), said("It is <b>raining</b>.", 5)
TEXT = "The house is small. It is <b>raining</b>."
FILE = ("a.wav", silent_wav(8))
FORM = "Content-Type: multipart/form-data; boundary=b"
ASKED = {"model": "whisper-1", "file": FILE}


@pytest.fixture
def script(monkeypatch):
    return Script(monkeypatch, *HEARD)


@pytest.fixture
def server(script, toy_pairs):
    with running(toy_pairs, max_audio_bytes=400_000, max_audio_seconds=10) as server:
        yield server
        script.go_on.set()


def client_of(server, key="any key"):
    return openai.OpenAI(base_url=f"{server.url}/v1", api_key=key, max_retries=0, timeout=WAIT).audio


def test_openai_s_client_lists_the_speech_model_but_never_its_path(server, toy_pairs, tmp_path):
    def listed(server):
        return [each.id for each in openai.OpenAI(base_url=f"{server.url}/v1", api_key="k").models.list()]

    assert listed(server) == ["openai/whisper-base"]
    with running(toy_pairs, speech_model=tmp_path) as own:
        assert listed(own) == [tmp_path.name]


def test_whisper_s_short_names_get_advice():
    with pytest.raises(DragomanError, match="Give its whole name, openai/whisper-small"):
        serve("small", port=0)


def test_openai_s_client_reads_every_format(server, script):
    create = client_of(server).transcriptions.create
    assert create(**ASKED | {"model": "openai/whisper-large"}, language="en", prompt="Hi.").text == TEXT
    assert script.loaded == ["openai/whisper-base"]
    assert (script.calls[0]["language"], script.calls[0]["prompt"]) == ("en", "Hi.")
    assert create(**ASKED, response_format="text") == TEXT + "\n"
    for format in ("srt", "vtt"):
        cues = pysubs2.SSAFile.from_string(create(**ASKED, response_format=format), format)
        assert [cue.start for cue in cues] == [1000, 5000]
    verbose = create(**ASKED, response_format="verbose_json", timestamp_granularities=["word", "segment"])
    verbose = TranscriptionVerbose.model_validate(verbose.to_dict())
    assert (verbose.language, verbose.duration) == ("english", 8)
    assert [(each.word, each.start) for each in verbose.words] == [
        (w.text, w.start) for u in HEARD for w in u.words
    ]
    assert [(each.text, each.avg_logprob) for each in verbose.segments] == [
        (each.text, -0.25) for each in HEARD
    ]


def test_a_stream_gives_each_utterance_before_the_next_is_heard(server, script):
    script.go_on.clear()
    events = iter(client_of(server).transcriptions.create(**ASKED, stream=True))
    first = next(events)
    script.go_on.set()
    second, done = events
    assert first.delta + second.delta == done.text == TEXT and done.type == "transcript.text.done"
    script.utterances.append(DragomanError("The recording is damaged at 0:07."))
    with pytest.raises(openai.APIError, match="damaged at 0:07"):
        list(client_of(server).transcriptions.create(**ASKED, stream=True))


@pytest.mark.parametrize(
    ("changes", "status", "reason"),
    [
        ({"file": ("a.mp3", b"No sound.")}, 400, "not audio or video"),
        ({"file": ("a.mp3", b"No sound."), "stream": True}, 400, "not audio or video"),
        ({"file": ("a.wav", silent_wav(11))}, 400, "limit of 0:10"),
        ({"file": ("a.wav", silent_wav(13))}, 413, "recording is over this server's limit of 400 kB"),
        ({"language": "elvish"}, 400, "'language'"),
        ({"response_format": "diarized_json"}, 400, "'response_format'"),
        ({"response_format": "srt", "stream": True}, 400, "text alone"),
    ],
)
def test_refusals_reach_the_client_with_their_reason(server, script, changes, status, reason):
    with pytest.raises(openai.APIStatusError) as refusal:
        client_of(server).transcriptions.create(**ASKED | changes)
    assert refusal.value.status_code == status and reason in refusal.value.body["message"]
    assert not script.calls


@pytest.mark.filterwarnings("ignore::DeprecationWarning")  # The client says so of this whole route.
def test_translations_use_the_server_s_models_and_else_whisper_s_english(server, script, toy_model):
    create = client_of(server).translations.create
    script.utterances = HEARD[:1]
    german = create(**ASKED, extra_body={"target": "de"})
    assert german.text == Translator(toy_model, threads=1).details(HEARD[0].text).translation
    assert create(**ASKED).text == HEARD[0].text
    assert not any(call["to_english"] for call in script.calls)
    script.utterances = [said("A casa.", 1, "pt")]
    assert create(**ASKED, response_format="verbose_json").language == "english"
    assert script.calls[-1]["to_english"]
    for target, reason in (("de", "Portuguese into German"), ("fr", "into French")):
        with pytest.raises(openai.BadRequestError, match=reason):
            create(**ASKED, extra_body={"target": target})


def test_asr_writes_each_output(server):
    def asr(output):
        return server.post(f"/asr?encode=false&output={output}", files={"audio_file": bytes(256_000)})

    assert asr("txt").text == "".join(f"{each.text}\n" for each in HEARD)
    assert asr("tsv").text.splitlines()[:2] == ["start\tend\ttext", "1000\t2340\tThe house is small."]
    assert asr("json").json()["segments"][1]["words"][0] == {
        "word": "It",
        "start": 5,
        "end": 5.2,
        "probability": 0.9,
    }


def test_the_key_and_the_room_are_checked_before_the_body_comes(script, toy_pairs):
    head = "POST /asr{} HTTP/1.1\r\nContent-Type: multipart/form-data; boundary=b\r\nContent-Length: 400000"
    with running(toy_pairs, api_key="secret", max_audio_bytes=400_000) as server:
        assert answer_on(server.send(head.format("")))[0] == 403
        with server.send(head.format("?api_key=secret")):
            until(lambda: server.metric("dragoman_recordings_in_work") == 1)
            assert answer_on(server.send(head.format("?api_key=secret")))[0] == 429
        until(lambda: server.metric("dragoman_recordings_in_work") == 0)
        assert client_of(server, "secret").transcriptions.create(**ASKED).text == TEXT


def test_recordings_hold_up_no_translation_and_take_no_place_in_its_queue(script, toy_pairs):
    script.go_on.clear()
    with running(toy_pairs, queue=1) as server, ThreadPoolExecutor() as threads:
        waiting = threads.submit(client_of(server).transcriptions.create, **ASKED)
        until(lambda: script.calls)
        assert server.translate("The house.").ok and not waiting.done()
        script.go_on.set()
        assert waiting.result().text == TEXT


@pytest.mark.parametrize("path", ["/v1/audio/transcriptions", "/v1/audio/transcriptions?stream=true"])
def test_a_client_that_hangs_up_stops_the_work(server, script, path):
    script.go_on.clear()
    body = (
        b'--b\r\nContent-Disposition: form-data; name="file"; filename="a"\r\n\r\n%s\r\n--b--\r\n' % FILE[1]
    )
    with server.send(f"POST {path} HTTP/1.1\r\n{FORM}\r\nContent-Length: {len(body)}", body):
        until(lambda: script.calls)
    assert script.stopped.wait(WAIT)
    until(lambda: server.metric("dragoman_recordings_in_work") == 0)


@pytest.mark.slow
def test_bazarr_s_requests_with_real_models(firefox_pt_en):
    with open_recording(data_file("speech/video/late-audio.mkv"), 2) as recording:
        samples = b"".join((32767 * block.samples).astype("<i2").tobytes() for block in recording.blocks())
    with command_here("--model", hub_model("openai/whisper-tiny"), "--model", firefox_pt_en) as (server, _):
        found = server.post(
            "/detect-language", params={"encode": "false"}, files={"audio_file": samples}
        ).json()
        assert (found["language_code"], found["detected_language"]) == ("pt", "portuguese")
        silence = server.post(
            "/detect-language", params={"encode": "false"}, files={"audio_file": bytes(32_000)}
        )
        assert silence.json()["language_code"] == "und"
        asked = {
            "task": "translate",
            "language": "pt",
            "output": "srt",
            "encode": "false",
            "video_file": "a.mkv",
        }
        cues = pysubs2.SSAFile.from_string(
            server.post("/asr", params=asked, files={"audio_file": samples}).text
        )
    assert cues[0].start > 4900 and " the " in " ".join(cue.plaintext for cue in cues).lower()


@pytest.fixture(scope="module")
def browser():
    with chromium() as browser:
        yield browser


def choose(page, content, name="<i>a.wav"):
    expect(page.get_by_label("Source language")).to_have_value("Detect language")
    page.locator("#files").set_input_files({"name": name, "mimeType": "audio/wav", "buffer": content})


@pytest.mark.slow
def test_the_page_plays_a_recording_with_its_subtitles_by_keyboard_on_a_phone(browser, script, firefox_en_pt):
    with (
        running(pairs_of(firefox_en_pt), api_key="secret") as server,
        watched_page(browser, (f"{server.url}/", f"blob:{server.url}/"), **PHONE) as page,
    ):
        page.goto(server.url)
        choose(page, FILE[1])
        page.get_by_label("API key").fill("secret")
        page.keyboard.press("Enter")
        player = page.get_by_label("Player of <i>a.wav")
        player.evaluate("player => { player.currentTime = 1.5; }")
        expect(page.locator(".caption")).to_have_text("A casa é pequena.", use_inner_text=True)
        assert page.evaluate("document.documentElement.scrollWidth <= innerWidth")
        player.press("Space")
        expect(player).to_have_js_property("paused", False)
        player.press("Space")
        page.get_by_role("combobox", name="Subtitles").press("ArrowUp")
        player.evaluate("player => { player.currentTime = 5.5; }")
        expect(page.locator(".caption")).to_have_text(HEARD[1].text, use_inner_text=True)
        with page.expect_download() as download:
            for key in ("Tab", "End", "Tab", "Enter"):
                page.keyboard.press(key)
        assert download.value.suggested_filename.endswith("a.en.json")
        assert json.loads(Path(download.value.path()).read_text())["text"] == TEXT


@pytest.mark.slow
def test_the_page_explains_a_refusal_and_cancels(browser, server, script):
    with watched_page(browser, f"{server.url}/") as page:
        page.goto(server.url)
        for content, reason in ((bytes(500_000), "limit of 400 kB"), (b"No sound.", "not audio or video")):
            choose(page, content)
            expect(page.locator("#uploads .failed").last).to_contain_text(reason)
        script.go_on.clear()
        choose(page, FILE[1])
        expect(page.get_by_text("Listening…")).to_be_visible()
        page.get_by_role("button", name="Cancel").press("Enter")
        assert script.stopped.wait(WAIT)
