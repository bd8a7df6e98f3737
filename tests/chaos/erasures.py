"""Erasures at each point of a subject's life, and the attempts to bring the subject back that follow each."""

from dataclasses import replace

from tests.chaos.faults import WORKER_POINTS, worker_frozen_at
from tests.chaos.rig import PATIENCE
from tests.waiting import wait_for

_OTHER_POLICY = "other"
#: Each erasure is a run of the command line, which takes a second or two to start.
_MOST_AT_ONCE = 2


def _create_policy(clients, name):
    spec = {"detectors": ["email", "phone", "ssn", "card"], "patterns": [{"name": "case", "regex": "CASE-[0-9]+"}]}
    clients.create("RedactionPolicy", "redactionpolicies", name, spec)


def submit_waiting(clients, random, point):
    """Submit a job that stays "before intake", since its policy is missing, or "queued". Returns its UID."""
    order = clients.order(route=random.choice(("secret", "object")))
    is_queued = point == "queued"
    uid = clients.submit(replace(order, suspended=True) if is_queued else replace(order, policy=order.subject))
    reason = "Suspended" if is_queued else "PolicyMissing"
    wait_for(lambda: clients.read_status(uid).get("reason") == reason, PATIENCE)
    return uid


def try_to_revive(campaign, clients, uid, random):
    """Let an erased job go on and retry it, then submit its order again: by each route, and under another policy."""
    order = clients.orders[uid]
    if order.policy != "default":
        _create_policy(clients, order.policy)
    if order.suspended:
        clients.intervene(uid, "resume")
    clients.wait_until_settled(uid)
    if random.random() < 1 / 2:
        campaign.rig.try_command("retry", clients.name(uid), "--namespace", clients.tenant)
    clients.intervene(uid, "retry")  # As GitOps would, which the command's refusal does not stop.
    _create_policy(clients, _OTHER_POLICY)
    again = replace(order, policy="default", suspended=False)
    # The gateway refuses an empty file, and makes no job for it.
    for route in ("object", "secret" if order.kind == "empty" else "gateway"):
        clients.submit(replace(again, route=route))
    clients.submit(replace(again, route="secret", policy=_OTHER_POLICY))


def erase_waiting(point, campaign, random):
    clients = campaign.choose_clients(random)
    uid = submit_waiting(clients, random, point)
    clients.erase(clients.orders[uid].subject, point)
    try_to_revive(campaign, clients, uid, random)


def erase_in_work(campaign, random, points=WORKER_POINTS):
    """Erase what a frozen worker has in hand. It wakes with the inputs, or the PDF, in its memory."""
    with worker_frozen_at(campaign, random, random.choice(points)) as held:
        erased = held[:_MOST_AT_ONCE]
        for clients, uid in erased:
            clients.erase(clients.orders[uid].subject, "in work")
    for clients, uid in erased:
        try_to_revive(campaign, clients, uid, random)


def find_completed(clients, random):
    """Return the UID of a completed job whose subject is not erased: an earlier one, or else a new one."""
    earlier = [uid for uid in clients.list_live() if clients.orders[uid].is_ordinary]
    uid = random.choice(earlier or [None])
    while True:
        status = clients.read_status(uid) if uid else None
        if status and status["phase"] == "Completed" and clients.orders[uid].subject not in clients.journal["erasures"]:
            return uid
        uid = clients.submit(clients.order())
        clients.wait_until_settled(uid)


def erase_finished(campaign, random):
    """Erase a subject whose PDF is made, and for which a download link is about."""
    clients = campaign.choose_clients(random)
    uid = find_completed(clients, random)
    answer = clients.call_gateway("POST", f"jobs/{clients.name(uid)}/links", (200, 201, 404))  # It may be deleted.
    clients.erase(clients.orders[uid].subject, "finished", link=answer.json().get("url"))
    try_to_revive(campaign, clients, uid, random)
