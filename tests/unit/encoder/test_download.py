"""Download from a mock hub on loopback."""

import hashlib
import json
import socket
import threading
import time
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import httpx2
import pytest
from huggingface_hub import constants

from hyperpersona_dgl.encoder import download, hub
from hyperpersona_dgl.exceptions import EncoderError

COMMIT = "a" * 40
FILES = {"config.json": b"{}", "model.safetensors": b"weights", "pytorch_model.bin": b"", "onnx/config.json": b""}


class MockHubHandler(BaseHTTPRequestHandler):
    """Serve FILES as any model, or `server.status` and `server.error_code` if the status is not 200."""

    def do_HEAD(self):
        self.server.user_agents.append(self.headers["User-Agent"])
        listing = [{"type": "file", "path": path, "size": len(data), "oid": COMMIT} for path, data in FILES.items()]
        body = json.dumps(listing).encode() if "/tree/" in self.path else FILES[self.path.rsplit("/", 1)[1]]
        self.send_response(self.server.status)
        if self.server.error_code:
            self.send_header("X-Error-Code", self.server.error_code)
        self.send_header("X-Repo-Commit", COMMIT)
        self.send_header("ETag", hashlib.sha256(body).hexdigest())
        self.send_header("Content-Length", str(len(body)))
        self.end_headers()
        return body

    def do_GET(self):
        self.wfile.write(self.do_HEAD())

    def log_message(self, *arguments):
        pass


@pytest.fixture
def set_endpoint(monkeypatch, tmp_path):
    """Return a function that points the hub client, with an empty cache, at a loopback port."""

    def set_port(port):
        endpoint = f"http://127.0.0.1:{port}"
        monkeypatch.setenv("no_proxy", "127.0.0.1")
        monkeypatch.setattr(constants, "ENDPOINT", endpoint)
        monkeypatch.setattr(
            constants, "HUGGINGFACE_CO_URL_TEMPLATE", endpoint + "/{repo_id}/resolve/{revision}/{filename}"
        )
        monkeypatch.setattr(constants, "HF_HUB_CACHE", str(tmp_path / "hub"))
        monkeypatch.setattr(constants, "HF_HUB_DISABLE_IMPLICIT_TOKEN", True)

    return set_port


@pytest.fixture
def mock_hub(set_endpoint):
    with ThreadingHTTPServer(("127.0.0.1", 0), MockHubHandler) as server:
        server.status = 200
        server.error_code = None
        server.user_agents = []
        threading.Thread(target=server.serve_forever, args=(0.01,)).start()
        set_endpoint(server.server_port)
        yield server
        server.shutdown()


def test_download_snapshot_fetches_one_weight_format(mock_hub):
    directory = download.download_snapshot("owner/model", None, hub.select_weight_files)
    assert sorted(path.name for path in directory.iterdir()) == ["config.json", "model.safetensors"]
    assert download.find_cached_snapshot("owner/model", COMMIT) == directory


def test_download_snapshot_limits_huge_timeouts(mock_hub, monkeypatch):
    timeouts = []
    send = httpx2.Client.send

    def record_timeouts(client, request, **options):
        timeouts.extend(seconds or 0 for seconds in request.extensions["timeout"].values())
        return send(client, request, **options)

    monkeypatch.setattr(httpx2.Client, "send", record_timeouts)
    for name in ("HF_HUB_ETAG_TIMEOUT", "HF_HUB_DOWNLOAD_TIMEOUT"):
        monkeypatch.setattr(constants, name, 1_500_000_000)
    directory = download.download_snapshot("owner/model", None, hub.select_weight_files)
    assert (directory / "model.safetensors").read_bytes() == b"weights"
    assert 0 < max(timeouts) * 1000 < 2**31
    assert constants.HF_HUB_ETAG_TIMEOUT == 1_500_000_000


def test_download_snapshot_sends_no_telemetry(mock_hub, monkeypatch):
    monkeypatch.setattr(constants, "HF_HUB_DISABLE_TELEMETRY", False)
    download.download_snapshot("owner/model", None, hub.select_weight_files)
    assert mock_hub.user_agents
    assert not any("torch/" in user_agent for user_agent in mock_hub.user_agents)
    assert constants.HF_HUB_DISABLE_TELEMETRY is False


@pytest.mark.parametrize(
    ("status", "error_code", "message"),
    [
        (401, "GatedRepo", "gated model.*hf auth login"),
        (403, "GatedRepo", "gated model.*hf auth login"),
        (403, None, r"denied access \(HTTP 403\)"),
        (404, "RepoNotFound", "no public model of that name"),
        (404, "RevisionNotFound", "no longer has the required revision"),
        (404, "EntryNotFound", "has no config.json"),
        (503, None, "returned HTTP 503"),
    ],
)
def test_download_snapshot_names_http_error(mock_hub, status, error_code, message):
    mock_hub.status = status
    mock_hub.error_code = error_code
    with pytest.raises(EncoderError, match=message) as raised:
        download.download_snapshot("owner/model", None)
    assert "connection" not in str(raised.value)


def test_download_snapshot_offline_fails_without_retries(set_endpoint, monkeypatch, capfd):
    delays = []
    monkeypatch.setattr(time, "sleep", delays.append)
    with socket.socket() as unserved_socket:  # bound but not listening, so connections are refused
        unserved_socket.bind(("127.0.0.1", 0))
        set_endpoint(unserved_socket.getsockname()[1])
        with pytest.raises(EncoderError, match="Check your connection"):
            download.download_snapshot("owner/model", None)
    assert delays == []
    assert capfd.readouterr().err == ""
