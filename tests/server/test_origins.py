"""Other sites' pages can neither use nor read the server. Every request goes to 127.0.0.1."""

import pytest
from playwright.sync_api import expect
from support.browsers import chromium
from support.servers import EN_DE, command_here, running

from dragoman.server.origins import _tell_operator

TEXT = {"q": "1", **EN_DE}
TERM = {"add": {"approved": "abgelehnt"}, **EN_DE}


@pytest.fixture
def server(toy_pairs, tmp_path):
    with running(toy_pairs, data=tmp_path) as server:
        yield server


def status(server, **headers):
    headers = {name.replace("_", "-"): value for name, value in headers.items()}
    return server.post("/translate", json=TEXT, headers=headers).status_code


def test_a_foreign_origin_is_refused_on_every_route(server):
    paths = server.get("/openapi.json").json()["paths"]
    routes = [(method, path) for path in paths for method in paths[path]]
    for method, path in [*routes, ("get", "/"), ("get", "/metrics"), ("options", "/translate")]:
        response = server.request(method, path, headers={"Origin": "https://theirs.example"})
        assert response.status_code == 403 and "pages of https://theirs" in response.text, path
    for origin in ("null", "http://127.0.0.1", f"{server.url}0", f"{server.url}.theirs.example"):
        assert server.post("/page/terms", json=TERM, headers={"Origin": origin}).status_code == 403
    assert server.post("/page/terms", json=EN_DE, headers={"Origin": server.url}).json() == {}


def test_the_log_says_once_how_to_allow_a_site_or_a_name(server, caplog):
    _tell_operator.cache_clear()
    for headers in 2 * [{"Origin": "https://theirs.example"}, {"Host": "theirs.example"}]:
        assert server.get("/health", headers=headers).status_code == 403
    log = caplog.text
    assert log.count("--cors-origin") == log.count("--allow-host") == 1 and "theirs" not in log


@pytest.mark.parametrize("site", ["cross-site", "same-site"])
def test_another_site_may_link_to_the_server_but_not_make_it_work(server, site):
    download = server.upload("a.txt", b"1").json()["translatedFileUrl"].removeprefix(server.url)
    for path in ("/", "/health", download):
        assert server.get(path, headers={"Sec-Fetch-Site": site}).ok
    for path in ("/v2/translate?text=1&target_lang=DE", "/v2/glossaries", "/metrics"):
        assert server.get(path, headers={"Sec-Fetch-Site": site}).status_code == 403
        assert server.get(path, headers={"Sec-Fetch-Site": "none"}).ok


def test_without_a_key_the_host_is_no_name_that_a_site_could_own(server):
    for host in (
        "localhost:5000",
        "LOCALHOST.",
        "dragoman",
        "192.0.2.1:80",
        "[::1]:5000",
        "[::ffff:192.0.2.1]",
    ):
        assert status(server, Host=host) == 200, host
    for host in ("theirs.example", "theirs.example.:5000", "127.0.0.1.theirs.example", "localhost.example"):
        assert status(server, Host=host, Origin=f"http://{host}", Sec_Fetch_Site="same-origin") == 403, host
        assert "allow the name" in server.get("/v2/glossaries", headers={"Host": host}).json()["message"]


def test_a_key_lifts_the_rule_for_hosts_but_not_for_origins(toy_pairs):
    with running(toy_pairs, api_key="key") as server:
        assert status(server, Authorization="key", Host="ours.example") == 200
        assert status(server, Authorization="key", Origin="https://theirs.example") == 403


def test_named_hosts_and_origins_and_the_page_behind_a_proxy(toy_model):
    named = (
        "--allow-host",
        "Ours.Example",
        "--allow-host",
        "b.example",
        "--cors-origin",
        "https://app.example",
    )
    with command_here("--model", toy_model, *named) as (server, _):
        assert status(server, Host="ours.example:443", Origin="https://ours.example") == 200
        assert status(server, Host="b.example:8080", Origin="http://b.example:8080") == 200
        assert status(server, Origin="https://ours.example", Sec_Fetch_Site="same-origin") == 200
        assert status(server, Origin="https://app.example", Sec_Fetch_Site="cross-site") == 200
        assert status(server, Host="www.ours.example") == 403
        assert status(server, Host="b.example", Origin="http://b.example", Sec_Fetch_Site="cross-site") == 403


def test_a_star_allows_every_origin(toy_pairs):
    with running(toy_pairs, cors_origins=("*",)) as server:
        assert status(server, Origin="null", Sec_Fetch_Site="cross-site") == 200
        assert status(server, Host="theirs.example") == 403


def test_in_a_browser_only_the_servers_own_page_gets_through(server, toy):
    post = "([url, term]) => fetch(url, {method: 'POST', mode: 'no-cors', body: JSON.stringify(term)})"
    with chromium() as browser:
        page = browser.new_page()
        page.goto(f"{toy.url}/health")  # Another origin, with no content policy to hold it back.
        page.evaluate(post, [f"{server.url}/page/terms", TERM])
        page.evaluate(
            "url => fetch(url, {mode: 'no-cors'})", f"{server.url}/v2/translate?text=a&target_lang=DE"
        )
        assert server.metric("dragoman_requests_total", status="403") == 2
        assert server.post("/page/terms", json=EN_DE).json() == {}
        page.evaluate("url => { location = url }", server.url)
        page.get_by_label("Text to translate").fill("12")
        expect(page.locator("#output")).to_have_text("12")
