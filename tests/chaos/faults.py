"""What goes wrong. Each fault takes the campaign and a source of chance of its own, and returns once it is over.

A fault's length is part of the fault, so this is the one place that sleeps.
"""

import contextlib
import signal
import subprocess
import sys
import time
from functools import partial
from pathlib import Path

import psutil

from tests.chaos.rig import LEASE_SECONDS, PATIENCE
from tests.cluster.platform import SETTLED, SYSTEM
from tests.waiting import wait_for

_WORKER_POINTS = ["in Verifying", "before artifacts", "after artifacts", "after evidence", "before claim"]
_WORKER_POINTS += ["after claim", "before result", "after result", "before report"]
_OPERATOR_POINTS = ["after inputs", "after Rendering", "before manifests", "after manifests", "before Completed"]
#: Up to a little longer than it takes to lose a lease, or the lead.
_LONGEST_FREEZE = {"worker": LEASE_SECONDS + 4, "operator": 16}


def _choose_victim(rig, random, target):
    """Choose a process of that program: of the operators the leader, and otherwise any."""
    if target == "store":
        return psutil.Process(rig.s3.process.pid)
    if target in ("kube-apiserver", "etcd", "mailpit"):
        return psutil.Process(rig.cluster.pid(target))
    running = wait_for(lambda: rig.processes(target), PATIENCE)
    if target == "operator":
        leader = rig.insist("GET", "leases/pdfjob-operator", namespace=SYSTEM).json()["spec"].get("holderIdentity")
        if leader in running:
            return running[leader]
    return running[random.choice(sorted(running))]


@contextlib.contextmanager
def _frozen(process):
    with contextlib.suppress(psutil.NoSuchProcess):
        process.suspend()
    try:
        yield
    finally:
        with contextlib.suppress(psutil.NoSuchProcess):
            process.resume()


def kill(target, campaign, random):
    rig = campaign.rig
    with contextlib.suppress(psutil.NoSuchProcess):
        _choose_victim(rig, random, target).kill()
    time.sleep(random.uniform(0, 3))
    if target == "store":
        rig.s3.kill()
        rig.s3.start()
    elif target in ("kube-apiserver", "mailpit"):
        rig.cluster.restart(target)


def freeze(target, campaign, random):
    longest = _LONGEST_FREEZE.get(target, 8)
    with _frozen(_choose_victim(campaign.rig, random, target)):
        time.sleep(random.uniform(longest / 2, longest))


def evict_worker(campaign, random):
    pods = wait_for(lambda: campaign.rig.processes("worker"), PATIENCE)
    campaign.rig.insist("DELETE", f"pods/{random.choice(sorted(pods))}", accept=[404])


def _has_settled(rig, name):
    job = rig.insist("GET", f"pdfjobs/{name}", accept=[404])
    return not job.ok or job.json()["status"]["phase"] in SETTLED


def _submit_until(campaign, has_happened):
    """Keep a job under way that passes every point, until one has met the fault."""
    for _ in range(30):
        if has_happened():
            return
        name = campaign.submit_extra()
        wait_for(lambda name=name: has_happened() or _has_settled(campaign.rig, name), PATIENCE)
    raise AssertionError("no job came as far as the fault")


def _spring_trap(campaign, point, number):
    """Have a process signal itself at that point, and return its Pod's name and the process, if it lives."""
    sprung = campaign.rig.arm(point, number)
    _submit_until(campaign, (campaign.rig.traps / f"{point}.sprung").is_symlink)
    pid, running = sprung(), campaign.rig.processes(point.split()[0])
    return next(((name, process) for name, process in running.items() if process.pid == pid), (None, None))


def kill_at(program, points, campaign, random):
    _spring_trap(campaign, f"{program} {random.choice(points)}", signal.SIGKILL)


def freeze_at(program, points, campaign, random):
    _, process = _spring_trap(campaign, f"{program} {random.choice(points)}", signal.SIGSTOP)
    if process:
        with _frozen(process):
            time.sleep(_LONGEST_FREEZE[program])


def cancel_under_frozen_sender(campaign, _random):
    """Cancel a frozen sender's jobs. It wakes with the recipient accepted, and its job recorded as unsent."""
    rig = campaign.rig
    pod, process = _spring_trap(campaign, "worker before claim", signal.SIGSTOP)
    if process:
        with _frozen(process):
            held = rig.insist("GET", "pdfjobs", fieldSelector=f"status.lease.holder={pod}").json()["items"]
            held = [job["metadata"] for job in held if job["metadata"]["uid"] in campaign.clients.orders]
            for job in held:
                campaign.clients.intervene(job["uid"], "cancel")
            wait_for(lambda: all(_has_settled(rig, job["name"]) for job in held), PATIENCE)


def trouble_writes(trouble, campaign, random):
    """Have the relay spoil the store's writes, until some have met that."""
    relay = campaign.rig.relay
    before, relay.trouble = relay.troubled, trouble
    try:
        _submit_until(campaign, lambda: relay.troubled > before)
        time.sleep(random.uniform(1, 5))
    finally:
        relay.trouble = None


def rotate_keys(campaign, _random):
    command = [Path(sys.executable).with_name("pdfjob"), "keys", "rotate"]
    wait_for(lambda: subprocess.run(command, env=campaign.rig.env, capture_output=True).returncode == 0, PATIENCE)


def edit_policy(campaign, random):
    patterns = [{"name": "ticket", "regex": f"TICKET-{random.randrange(10**6)}"}]
    campaign.rig.insist("PATCH", "redactionpolicies/default", {"spec": {"patterns": patterns}})


def intervene(verb, campaign, random):
    """Cancel, retry, delete or reapply three jobs: those that are under way, or else the latest."""
    clients = campaign.clients
    for _ in range(3):
        time.sleep(random.uniform(0, 1))
        fair = [uid for uid in list(clients.orders) if "delete" not in clients.journal["jobs"][uid]["interventions"]]
        if verb == "retry":  # Its inputs must outlast the first try.
            fair = [uid for uid in fair if clients.orders[uid].route == "secret"]
        unfinished = {job["metadata"]["uid"] for job in campaign.witness.unfinished}
        choice = [uid for uid in fair if uid in unfinished] or fair[-3:]
        if not choice:
            continue
        uid = random.choice(choice)
        name = clients.journal["jobs"][uid]["name"]
        clients.intervene(uid, "cancel" if verb in ("cancel", "retry") else "delete")
        if verb == "reapply":
            clients.submit(clients.orders[uid], name)
        if verb == "retry":
            wait_for(partial(_has_settled, campaign.rig, name), PATIENCE)
            clients.intervene(uid, "retry")


#: name: (what it acts on, the fault). Faults that act on different things may overlap.
FAULTS = {
    "kill a worker": ("worker", partial(kill, "worker")),
    "freeze a worker": ("worker", partial(freeze, "worker")),
    "evict a worker": ("worker", evict_worker),
    "kill a worker at a step": ("worker", partial(kill_at, "worker", _WORKER_POINTS)),
    "freeze a worker at a step": ("worker", partial(freeze_at, "worker", _WORKER_POINTS)),
    "cancel under a frozen sender": ("worker", cancel_under_frozen_sender),
    "kill the leader": ("operator", partial(kill, "operator")),
    "freeze the leader": ("operator", partial(freeze, "operator")),
    "kill the leader at a step": ("operator", partial(kill_at, "operator", _OPERATOR_POINTS)),
    "freeze the leader at a step": ("operator", partial(freeze_at, "operator", _OPERATOR_POINTS)),
    "kill the gateway": ("gateway", partial(kill, "gateway")),
    "freeze the gateway": ("gateway", partial(freeze, "gateway")),
    "kill the API server": ("api", partial(kill, "kube-apiserver")),
    "freeze the API server": ("api", partial(freeze, "kube-apiserver")),
    "freeze etcd": ("api", partial(freeze, "etcd")),
    "kill the store": ("store", partial(kill, "store")),
    "freeze the store": ("store", partial(freeze, "store")),
    "fill the store": ("store", partial(trouble_writes, "full")),
    "lose the store's answers": ("store", partial(trouble_writes, "mute")),
    "kill the mail server": ("mail", partial(kill, "mailpit")),
    "freeze the mail server": ("mail", partial(freeze, "mailpit")),
    "rotate the keys": ("keys", rotate_keys),
    "edit the policy": ("policy", edit_policy),
    "cancel jobs": ("jobs", partial(intervene, "cancel")),
    "cancel and retry jobs": ("jobs", partial(intervene, "retry")),
    "delete jobs": ("jobs", partial(intervene, "delete")),
    "delete and reapply jobs": ("jobs", partial(intervene, "reapply")),
}


def deal(random, decks, at_once):
    """Deal the faults into rounds of up to `at_once`, so that each comes `decks` times."""
    rounds = []
    for name in random.sample([*FAULTS] * decks, len(FAULTS) * decks):
        for names in rounds:
            targets = {FAULTS[other][0] for other in names}
            if len(names) < at_once and FAULTS[name][0] not in targets:
                names.append(name)
                break
        else:
            rounds.append([name])
    return rounds
