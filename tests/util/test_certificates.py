"""Which certificates libcurl trusts, for a command that gets and for one that posts."""

import shutil
import ssl
import subprocess

import pytest

from discover.github_server import GitHub, repository
from llm.llm_server import LlmServer, chat
from llm.samples import write_tasks

UNSET = dict.fromkeys(["SSL_CERT_FILE", "SSL_CERT_DIR", "CURL_CA_BUNDLE", "REQUESTS_CA_BUNDLE"], "")
UNSET |= {"GITHUB_TOKEN": "", "GH_TOKEN": "", "OPENAI_API_KEY": "", "no_proxy": "*"}
# The arguments are a folder that takes the place of /etc, and a command.
WITH_ETC = ["unshare", "--map-root-user", "--mount", "sh", "-c", 'mount --bind "$0" /etc && exec "$@"']


@pytest.fixture(scope="module")
def certificate(tmp_path_factory):
    folder = tmp_path_factory.mktemp("certificates")
    request = "openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -subj /CN=test"
    request += " -addext subjectAltName=IP:127.0.0.1 -keyout key -out certificate.pem"
    for command in (request, "openssl rehash ."):
        subprocess.run(command.split(), cwd=folder, check=True, capture_output=True)
    return folder / "certificate.pem"


def with_tls(server_class, certificate):
    tls = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    tls.load_cert_chain(certificate, certificate.with_name("key"))

    class Server(server_class):
        def server_activate(self):
            self.socket = tls.wrap_socket(self.socket, server_side=True)
            super().server_activate()

    return Server


@pytest.fixture
def discover(kettlecorn, certificate, tmp_path):
    def run(variables, prefix=()):
        command = [*prefix, *kettlecorn.prefix, "discover", "-o", tmp_path / "repos.json"]
        environment = kettlecorn.environment | UNSET | {"GITHUB_API_URL": github.url.replace("http:", "https:")}
        return subprocess.run(command, env=environment | variables, capture_output=True, text=True, timeout=60)

    with with_tls(GitHub, certificate)() as github:
        github.repositories = [repository(1, 70)]
        run.address = f"127.0.0.1:{github.server_port}"
        yield run
        github.shutdown()


def test_an_unknown_certificate_is_refused(discover):
    result = discover({})
    assert result.returncode == 2
    assert "certificate" in result.stderr


@pytest.mark.parametrize("variable", ["SSL_CERT_FILE", "CURL_CA_BUNDLE", "REQUESTS_CA_BUNDLE"])
def test_a_variable_names_a_file(discover, certificate, variable):
    assert discover({variable: str(certificate)}).returncode == 0


@pytest.mark.parametrize("variable", ["SSL_CERT_FILE", "SSL_CERT_DIR"])
def test_a_variable_names_a_folder(discover, certificate, variable):
    assert discover({variable: str(certificate.parent)}).returncode == 0


@pytest.mark.parametrize("place", ["pki/ca-trust/extracted/pem/tls-ca-bundle.pem", "ssl/ca-bundle.pem", None])
def test_a_system_need_not_keep_its_certificates_where_debian_does(discover, certificate, tmp_path, place):
    (etc := tmp_path / "etc").mkdir()
    if subprocess.run([*WITH_ETC, etc, "true"], capture_output=True).returncode != 0:
        pytest.skip("needs user namespaces")
    if place:
        (etc / place).parent.mkdir(parents=True)
        shutil.copy(certificate, etc / place)
    result = discover({} if place else {"SSL_CERT_DIR": str(certificate.parent)}, [*WITH_ETC, etc])
    assert result.returncode == 0, result.stderr


def test_a_proxy_is_trusted_as_a_server_is(discover, certificate):
    # The server speaks only TLS, so a plain request succeeds only if it is sent there as to a proxy.
    variables = {"GITHUB_API_URL": f"http://{discover.address}/api/v3", "http_proxy": f"https://{discover.address}"}
    variables |= {"no_proxy": "", "NO_PROXY": ""}
    assert discover(variables).returncode == 2
    result = discover(variables | {"SSL_CERT_FILE": str(certificate)})
    assert result.returncode == 0, result.stderr


def test_a_post_trusts_the_same(kettlecorn, certificate, tmp_path):
    flags = ["--tasks", write_tasks(tmp_path / "tasks", 1), "--run-dir", tmp_path / "run", "--model", "m"]
    with with_tls(LlmServer, certificate)([chat("no")]) as server:
        flags += ["--base-url", server.url.replace("http:", "https:"), "--retries", 0]
        assert "certificate" in kettlecorn("generate", *flags, env=UNSET).stderr
        assert not server.requests
        result = kettlecorn("generate", *flags, env=UNSET | {"CURL_CA_BUNDLE": str(certificate)})
    assert (result.returncode, len(server.requests)) == (0, 1), result.stderr
