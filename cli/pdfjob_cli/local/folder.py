"""A cluster's folder: all that it knows lives here, so any process can pick it up and several can run at once."""

import random
import socket
from dataclasses import dataclass
from pathlib import Path

LOOPBACK = "127.0.0.1"


@dataclass(frozen=True)
class Folder:
    root: Path

    def private(self, name: str) -> Path:
        """Return a subfolder that only its owner can enter, and create it if need be."""
        path = self.root / name
        path.mkdir(mode=0o700, parents=True, exist_ok=True)
        return path

    @property
    def kubeconfig(self) -> Path:
        return self.root / "credentials" / "kubeconfig"

    def log(self, component: str) -> Path:
        return self.private("logs") / f"{component}.log"

    def pod_log(self, namespace: str, name: str) -> Path:
        return self.log(f"{namespace}_{name}")

    def port(self, name: str) -> int:
        """Return the port called `name`: picked when first asked for, and the same from then on."""
        record = self.private("ports") / name
        if not record.exists():
            taken = {int(each.read_text()) for each in record.parent.glob("[!.]*")}
            # Below the ephemeral range, so that no outgoing connection takes it while its server restarts.
            port = next(each for each in random.sample(range(15000, 32000), 500) if each not in taken and is_free(each))
            draft = record.with_name(f".{name}")
            draft.write_text(str(port))
            draft.rename(record)
        return int(record.read_text())

    def service_port(self, namespace: str, name: str) -> int:
        return self.port(f"{namespace}_{name}")

    def has_service(self, namespace: str, name: str) -> bool:
        return (self.root / "ports" / f"{namespace}_{name}").exists()

    def forget_busy_ports(self) -> None:
        """Give up the ports that other programs took while the cluster was down."""
        for record in self.private("ports").glob("[!.]*"):
            if not is_free(int(record.read_text())):
                record.unlink()


def is_free(port: int, host: str = LOOPBACK) -> bool:
    try:
        socket.create_server((host, port)).close()
    except OSError:
        return False
    return True


def tail(log: Path, lines: int = 15) -> str:
    return "\n".join([f"The end of {log}:", *log.read_text(errors="replace").splitlines()[-lines:]])
