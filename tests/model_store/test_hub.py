"""Revisions and refusals, against a hub that the test plays on loopback."""

import hashlib
import http.server
import os
import subprocess
import sys
import threading

import pytest
from support.models import random_model, variant

SHOW_NOTICES = "import logging; logging.basicConfig(level='INFO', format='%(message)s')\n"
LOCATE = """
import os, sys
from dragoman.errors import DragomanError
from dragoman.model_store.locate import locate
for name in sys.argv[1:]:
    os.environ["HF_TOKEN"] = "made-up" if name == "lab/expired" else ""
    try:
        print(locate(name).config.architecture.d_model)
    except DragomanError as error:
        print(error)
"""
REFUSALS = {
    "absent": (401, {"X-Error-Message": "Invalid username or password."}),
    "expired": (401, {"X-Error-Message": "Invalid credentials in Authorization header"}),
    "blocked": (403, {}),
    "gated": (403, {"X-Error-Code": "GatedRepo"}),
}
ANSWERS = {
    "lab/own": "32",
    "lab/own@v1.0": "35",
    "lab/own@abcdef012345": "35",
    "lab/own@123456abcdef": "but 123456abcdef was asked for",
    "lab/own@v2": "Unknown revision in 'lab/own@v2'",
    "lab/absent": "Unknown model 'lab/absent'",
    "lab/expired": "(HTTP 401). The token was not accepted",
    "lab/blocked": "(HTTP 403). A proxy or mirror",
    "lab/gated": "is gated",
    "lab/withheld": "refused model.safetensors of 'lab/withheld' (HTTP 403)",
}


class Hub(http.server.BaseHTTPRequestHandler):
    def answer(self):
        _, _, name, _, revision, file = self.path.split("/")
        path = self.server.root / revision / file
        if name in REFUSALS:
            return *REFUSALS[name], b""
        if (name, file) == ("withheld", "model.safetensors"):
            return 403, {}, b""
        if not path.exists():
            return 404, {"X-Error-Code": "EntryNotFound" if path.parent.exists() else "RevisionNotFound"}, b""
        content = path.read_bytes()
        commit = hashlib.sha1(revision.encode()).hexdigest()
        commit = revision.ljust(40, "0") if revision.startswith("abcdef") else commit
        return 200, {"X-Repo-Commit": commit, "ETag": hashlib.sha256(content).hexdigest()}, content

    def do_GET(self):
        status, headers, content = self.answer()
        self.send_response(status)
        for header in {**headers, "Content-Length": len(content)}.items():
            self.send_header(*header)
        self.end_headers()
        if self.command == "GET":
            self.wfile.write(content)

    def do_HEAD(self):
        self.do_GET()

    def log_message(self, *_):
        pass


@pytest.fixture(scope="module")
def finished(tmp_path_factory):
    root = tmp_path_factory.mktemp("hub")
    random_model(root / "main")
    for revision in ("v1.0", "abcdef012345", "123456abcdef"):  # The last is served, but is no such commit.
        random_model(root / revision, variant("odd-sizes"))
    with http.server.ThreadingHTTPServer(("127.0.0.1", 0), Hub) as server:
        server.root = root
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        environment = {key: value for key, value in os.environ.items() if not key.startswith("HF_")} | {
            "HF_ENDPOINT": f"http://127.0.0.1:{server.server_port}",
            "HF_HOME": str(root / "hf"),
            "DRAGOMAN_CACHE": str(root / "cache"),
            "no_proxy": "*",
        }
        command = [sys.executable, "-c", SHOW_NOTICES + LOCATE, *ANSWERS]
        yield subprocess.run(
            command, env=environment, capture_output=True, text=True, timeout=120, check=True
        )
        server.shutdown()


@pytest.mark.slow
@pytest.mark.parametrize("name", ANSWERS)
def test_each_name_gets_its_revision_or_the_real_cause(finished, name):
    assert ANSWERS[name] in dict(zip(ANSWERS, finished.stdout.splitlines(), strict=True))[name]


@pytest.mark.slow
def test_only_weights_that_are_fetched_are_announced(finished):
    announced = [line.split()[1] for line in finished.stderr.splitlines() if line.startswith("Fetching lab/")]
    assert announced == ["lab/own", "lab/own@v1.0", "lab/own@abcdef012345"]
