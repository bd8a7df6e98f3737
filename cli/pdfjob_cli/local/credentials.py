"""The cluster's secrets, which keep the machine's other users out.

One self-signed certificate identifies every server, and is the client certificate that etcd and the node demand
of the API server. People and Pods use bearer tokens.
"""

import base64
import ipaddress
import json
import secrets
import ssl
from datetime import UTC, datetime, timedelta

from cryptography import x509
from cryptography.hazmat.primitives import hashes, serialization
from cryptography.hazmat.primitives.asymmetric import ec

from pdfjob_cli.local.folder import LOOPBACK, Folder


class Credentials:
    def __init__(self, folder: Folder) -> None:
        self._folder = folder
        home = folder.kubeconfig.parent
        self.certificate = home / "tls.crt"
        self.key = home / "tls.key"
        self.token_key = home / "service-accounts.key"
        self.users = home / "users.csv"

    def ensure(self) -> None:
        """Make the certificate, keys and token unless they exist, and write the administrator's kubeconfig."""
        self._folder.private(self.users.parent.name)
        if not self.users.exists():
            key = ec.generate_private_key(ec.SECP256R1())
            self.key.write_bytes(_pem(key))
            self.certificate.write_bytes(_self_signed(key).public_bytes(serialization.Encoding.PEM))
            self.token_key.write_bytes(_pem(ec.generate_private_key(ec.SECP256R1())))
            self.users.write_text(f"{secrets.token_hex(32)},admin,admin,system:masters\n")
        self._folder.kubeconfig.touch(mode=0o600)
        self._folder.kubeconfig.write_text(self.kubeconfig(self.admin_token, "default"))

    @property
    def server(self) -> str:
        return f"https://{LOOPBACK}:{self._folder.port('kube-apiserver')}"

    @property
    def admin_token(self) -> str:
        return self.users.read_text().partition(",")[0]

    def tls(self, purpose: ssl.Purpose = ssl.Purpose.SERVER_AUTH) -> ssl.SSLContext:
        """Make a context for either end of a connection on which both sides show the cluster's certificate."""
        context = ssl.create_default_context(purpose, cafile=self.certificate)
        context.load_cert_chain(self.certificate, self.key)
        context.verify_mode = ssl.CERT_REQUIRED
        return context

    def kubeconfig(self, token: str, namespace: str) -> str:
        name = "pdfjob-local"
        authority = base64.b64encode(self.certificate.read_bytes()).decode()
        config = {
            "apiVersion": "v1",
            "kind": "Config",
            "current-context": name,
            "clusters": [{"name": name, "cluster": {"server": self.server, "certificate-authority-data": authority}}],
            "users": [{"name": name, "user": {"token": token}}],
            "contexts": [{"name": name, "context": {"cluster": name, "user": name, "namespace": namespace}}],
        }
        return json.dumps(config, indent=2)


def _pem(key: ec.EllipticCurvePrivateKey) -> bytes:
    return key.private_bytes(
        serialization.Encoding.PEM, serialization.PrivateFormat.TraditionalOpenSSL, serialization.NoEncryption()
    )


def _self_signed(key: ec.EllipticCurvePrivateKey) -> x509.Certificate:
    name = x509.Name([x509.NameAttribute(x509.NameOID.COMMON_NAME, "pdfjob-local")])
    now = datetime.now(UTC)
    return (
        x509.CertificateBuilder()
        .subject_name(name)
        .issuer_name(name)
        .public_key(key.public_key())
        .serial_number(x509.random_serial_number())
        .not_valid_before(now - timedelta(days=1))
        .not_valid_after(now + timedelta(days=3650))
        .add_extension(x509.SubjectAlternativeName([x509.IPAddress(ipaddress.ip_address(LOOPBACK))]), critical=False)
        .sign(key, hashes.SHA256())
    )
