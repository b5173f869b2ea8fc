"""Runs the examples of the manual's `PAGES` as a reader would, each page in a folder of its own.

Every `sh`, `console` and `python` block runs, in order. In a `console` block, a command must print what the
page shows below it, if it shows anything, and `…` stands for any text. `pip` and `make` are not run, and
tests/test_docs.py checks what they name. A comment on the line before a block changes its treatment:

    <!-- test: save NAME -->           the block is the content of a file
    <!-- test: add --steps 2 -->       its commands get these arguments too, to keep them short
    <!-- test: skip, since REASON -->  it cannot run here, so only its flags are checked
"""

import os
import re
import shlex
import shutil
import socket
import subprocess
import sys
from contextlib import ExitStack, contextmanager
from pathlib import Path

import pytest
import requests
from support import manual, servers
from support.resources import WAIT, data_file
from support.samples import SAMPLES

pytestmark = pytest.mark.slow

PAGES = [
    *(manual.ROOT / name for name in ("README.md", "docs/index.md", "docs/install.md")),
    *sorted(manual.ROOT.glob("docs/guides/*.md")),
    *(manual.ROOT / "docs" / name for name in ("reference/python.md", "text-handling.md", "paper.md")),
]
DOCUMENTED_SERVER = "http://127.0.0.1:5000"
KEY = "secret-key"
NGINX = shutil.which("nginx") or shutil.which("/usr/sbin/nginx")


def write(path, content):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(content)


def lay_out(folder, blocks):
    """What the guides take for granted: a checkout, some documents and some parallel text."""
    for name in ("examples", "recipes"):
        (folder / name).symlink_to(manual.ROOT / name)
    for name, kind in (("report.docx", "docx"), ("pt.po", "po"), ("docs/index.md", "markdown")):
        write(folder / name, SAMPLES[kind].write(["Read the *new* manual."]))
    write(folder / "paper.pdf", SAMPLES["pdf"].write(["Read the *new* manual."]))
    if any("talk.mkv" in block.text for block in blocks):
        (folder / "talk.mkv").symlink_to(data_file("speech/video/late-audio.mkv"))
    for language in ("en", "pt"):
        lines = data_file(f"flores/dev.{language}").read_bytes().splitlines(keepends=True)
        for name, part in (("corpus", lines[:40]), ("valid", lines[40:43]), ("test", lines[43:53])):
            write(folder / f"{name}.{language}", b"".join(part))
    # A page may open with a command whose files it shows further down.
    for block in reversed(blocks):
        if block.marker == "save" and block.argument in blocks[0].text:
            write(folder / block.argument, block.text.encode())


class Reader:
    """Someone who types a page's examples."""

    def __init__(self, folder, running):
        self.folder, self.running, self.server = folder, running, None
        path = os.pathsep.join([str(Path(sys.executable).parent), os.environ["PATH"]])
        self.env = {**os.environ, "PATH": path, "PYTHONUNBUFFERED": "1", "no_proxy": "127.0.0.1"}

    def follow(self, block):
        assert block.marker in ("", "save", "add", "skip")
        if block.marker == "skip":
            return
        if block.marker == "save":
            write(self.folder / block.argument, block.text.encode())
        elif block.language == "python":
            self.type(manual.Command(f"python -c {shlex.quote(block.text)}", ""))
        for command in block.commands:
            if command.line.startswith("dragoman serve"):
                (arguments,) = manual.arguments_of("dragoman", command.line)
                *_, self.server = self.running.enter_context(servers.command(*arguments[1:]))
            elif not command.line.startswith(("pip ", "make ")):
                self.type(manual.Command(f"{command.line} {block.argument}", command.output))

    def type(self, command):
        line = command.line
        if DOCUMENTED_SERVER in line:
            line = line.replace(DOCUMENTED_SERVER, self.server.url)
        done = subprocess.run(
            ["bash", "-o", "pipefail", "-c", line],
            cwd=self.folder,
            env=self.env,
            stdin=subprocess.DEVNULL,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            encoding="utf-8",
        )
        transcript = f"$ {line}\n{done.stdout}"
        assert done.returncode == (1 if "error: " in command.output else 0), transcript
        assert not command.output or shows(command.output, done.stdout), transcript


def shows(shown, printed):
    pattern = ".*".join(map(re.escape, shown.rstrip().split("…")))
    return re.fullmatch(pattern, printed.rstrip(), re.S)


@pytest.mark.parametrize("page", PAGES, ids=manual.name_of)
def test_the_examples_work_as_shown(page, tmp_path, firefox_defaults):
    blocks = manual.blocks(page)
    assert any((block.commands or block.language == "python") and block.marker != "skip" for block in blocks)
    lay_out(tmp_path, blocks)
    with ExitStack() as running:
        reader = Reader(tmp_path, running)
        for block in blocks:
            reader.follow(block)


def deploying(text):
    """The block of the guide to deploying that holds `text`."""
    blocks = manual.blocks(manual.ROOT / "docs" / "guides" / "deploying.md")
    (block,) = (each for each in blocks if text in each.text)
    return block.text


@pytest.fixture
def service(tmp_path, firefox_cache, firefox_en_pt, monkeypatch):
    """The command of the guide's unit, with only the unit's variables and the key."""
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    unit = deploying("[Service]").replace("/opt/dragoman/models", str(firefox_cache))
    settings = dict(re.findall(r"^(\w+)=(.+)", unit.replace("/var/lib", str(tmp_path)), flags=re.M))
    env = dict(each.split("=") for each in settings["Environment"].split()) | {"DRAGOMAN_API_KEY": KEY}
    with servers.command(*settings["ExecStart"].split()[2:], env=env) as (process, _, server):
        yield server
        process.terminate()
        assert (process.wait(WAIT), process.stdout.read()) == (0, "")


def test_the_unit_serves_its_pinned_model_to_those_with_the_key(service, tmp_path):
    assert service.request("HEAD", "/health").ok and (tmp_path / "dragoman" / "glossaries.sqlite").exists()
    assert service.translate("Good morning.", target="pt").status_code == 403
    assert service.translate("Good morning.", target="pt", api_key=KEY).json()["translatedText"] == "Bom dia."


@contextmanager
def nginx(site, folder):
    """It runs the `site` with its files in `folder`, which are a certificate for 127.0.0.1 and a log."""
    certifying = deploying("openssl req").replace("DNS:translate.example.org", "IP:127.0.0.1")
    places = re.compile(r"/etc/ssl/\w+|/var/log/nginx")
    subprocess.run(places.sub(str(folder), certifying), shell=True, check=True, capture_output=True)
    with socket.create_server(("127.0.0.1", 0)) as free:
        address = f"127.0.0.1:{free.getsockname()[1]}"
    site = places.sub(str(folder), site).replace("listen 443", f"listen {address}")
    kinds = ("client_body", "proxy", "fastcgi", "uwsgi", "scgi")
    temporary = "".join(f"{kind}_temp_path {folder}/{kind};" for kind in kinds)
    top = f"daemon off; master_process off; pid {folder}/pid; events {{}}"
    (folder / "nginx.conf").write_text(f"{top} http {{ access_log {folder}/access.log; {temporary} {site} }}")
    with subprocess.Popen([NGINX, "-e", "stderr", "-c", folder / "nginx.conf"]) as process:
        try:
            servers.until((folder / "pid").exists)
            yield f"https://{address}"
        finally:
            process.kill()


@pytest.mark.skipif(NGINX is None, reason="nginx is not installed")
@pytest.mark.parametrize("prefix", ["", "/dragoman"])
def test_clients_work_through_the_guides_nginx(service, tmp_path, prefix):
    site = deploying("listen 443").replace(DOCUMENTED_SERVER, service.url)
    if prefix:
        site = site.replace("/metrics", f"{prefix}/metrics").replace(
            "location / {", f"location {prefix}/ {{ proxy_set_header X-Forwarded-Prefix {prefix};"
        )
    with nginx(site, tmp_path) as origin, requests.Session() as client:
        client.trust_env, client.verify, client.headers["Origin"] = False, tmp_path / "dragoman.pem", origin
        url, asked = origin + prefix, {"source": "en", "target": "pt", "api_key": KEY}
        long = client.post(f"{url}/translate", params={"q": "Good morning." + "\n" * 5000, **asked})
        assert long.json()["translatedText"] == "Bom dia." + "\n" * 5000

        def upload(size):
            page = b"<p>Good morning.</p><!--" + b"." * size + b"-->"
            return client.post(f"{url}/translate_file", params=asked, files={"file": ("a b.html", page)})

        assert client.get(upload(2 << 20).json()["translatedFileUrl"]).text.startswith("<p>Bom dia.</p>")
        assert [client.get(f"{url}/{path}").status_code for path in ("", "metrics")] == [200, 404]
        # This comes last, since nginx closes a connection whose request it has not read to the end.
        assert "limit of 20 MB" in upload(20 << 20).json()["error"]
    assert not any(log.read_text() for log in tmp_path.glob("*.log"))
