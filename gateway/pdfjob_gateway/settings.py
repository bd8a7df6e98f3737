"""The gateway's settings."""

from pathlib import Path

from pdfjob.serving import PodSettings


class GatewaySettings(PodSettings):
    api_port: int = 8081
    """For callers. The probes and the metrics have `port`, which no Ingress exposes."""
    public_url: str = ""
    """Where links lead. By default, where the request for the link came to."""
    tls_dir: Path | None = None
    """Holds `tls.crt` and `tls.key`."""
    link_seconds: int = 300
    spool_bytes: int = 2**30
    """The most that one tenant's uploads may hold together while they arrive."""
    download_bytes: int = 2**30
    """The most disk that one tenant's downloads may hold together while they are sent."""
    write_seconds: float = 30
    """A connection is reset if its reader takes longer than this over 256 KiB of an answer."""
    silence_seconds: float = 60
    """An upload that stops for this long is given up."""
