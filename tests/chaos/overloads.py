"""Faults by which one job, policy, reader or server could use up what all share."""

import contextlib
import socket
import time
from urllib.parse import urlsplit

import psutil

from tests.chaos.faults import frozen, watch_bystander
from tests.chaos.rig import PATIENCE
from tests.waiting import wait_for

#: More than a tenant's workers have slots for documents.
_WAITING_EMAILS = 6
#: Longer than the campaign's `mail.timeoutSeconds`.
_HANG_SECONDS = 15
_READERS, _STALL_SECONDS = 20, 5


def hang_mail_server(campaign, random):
    """Have the mail server take connections and never answer. A job without an email must go past those that wait."""
    clients, until = campaign.choose_clients(random), time.monotonic() + _HANG_SECONDS
    with frozen(psutil.Process(campaign.rig.cluster.pid("mailpit"))):
        for _ in range(_WAITING_EMAILS):
            clients.submit(clients.order())
        watch_bystander(clients, "the mail server hung")
        time.sleep(max(0, until - time.monotonic()))


def submit_bomb(campaign, random):
    """Submit a job that takes its whole worker past the memory limit, among others. It goes on into later rounds."""
    clients = campaign.choose_clients(random)
    for kind in ("transcript", "receipt", "bomb", "transcript", "receipt"):
        clients.submit(clients.order(kind))


def _choose_culprit_and_other(campaign, random):
    return [campaign.clients[tenant] for tenant in random.sample(campaign.rig.tenants, 2)]


def submit_heavy_pdfs(campaign, random):
    """Submit three PDFs that each take most of a gigabyte to parse."""
    culprit, other = _choose_culprit_and_other(campaign, random)
    for route in ("object", "gateway", "object"):
        culprit.submit(culprit.order("heavy", emailed=False, route=route))
    watch_bystander(other, f"{culprit.tenant} submitted heavy PDFs")


def apply_costly_policies(campaign, random):
    """Apply five policies whose patterns take seconds to compile. They stay for the rest of the campaign."""
    culprit, other = _choose_culprit_and_other(campaign, random)
    names = [f"costly-{random.randrange(10**6)}" for _ in range(5)]
    for name in names:
        patterns = [{"name": f"p{number}", "regex": rf"\pL{{2,100}}{name}-{number}"} for number in range(128)]
        culprit.create("RedactionPolicy", "redactionpolicies", name, {"patterns": patterns})
    watch_bystander(other, f"{culprit.tenant} applied costly policies")

    def is_judged(name):
        return culprit.ask("GET", f"redactionpolicies/{name}").json().get("status", {}).get("conditions")

    wait_for(lambda: all(map(is_judged, names)), PATIENCE)


def stall_readers(campaign, random):
    """Ask the gateway for a large PDF many times at once, and read none of it."""
    culprit, other = _choose_culprit_and_other(campaign, random)
    uid = culprit.submit(culprit.order("big", emailed=False))
    culprit.wait_until_settled(uid)
    culprit.call_gateway("GET", f"jobs/{culprit.name(uid)}/evidence", (200,))
    gateway = urlsplit(campaign.rig.env["PDFJOB_URL"])
    request = (
        f"GET /v1/namespaces/{culprit.tenant}/jobs/{culprit.name(uid)}/artifact HTTP/1.1\r\n"
        f"Host: {gateway.netloc}\r\nAuthorization: {campaign.rig.api.authorization}\r\n\r\n"
    )
    with contextlib.ExitStack() as readers:
        for _ in range(_READERS):
            readers.enter_context(socket.create_connection((gateway.hostname, gateway.port))).sendall(request.encode())
        time.sleep(_STALL_SECONDS)
        watch_bystander(other, f"readers of {culprit.tenant} stalled", route="gateway")
