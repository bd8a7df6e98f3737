"""One seed: rounds of jobs with faults among them, then calm, then the checker."""

import contextlib
import itertools
import json
import time
from concurrent.futures import ThreadPoolExecutor
from random import Random

from pdfjob_cli.local.programs import fetch
from tests.chaos import checker, faults, orders
from tests.chaos.clients import Clients
from tests.chaos.rig import PATIENCE
from tests.chaos.witness import Witness
from tests.waiting import wait_for

#: A round's jobs are spread over this many seconds, so that its faults meet them in every phase.
_ROUND_SECONDS = 4
_BACKLOG = 20


class Campaign:
    def __init__(self, rig, seed, say=print):
        self.rig, self.random, self._say = rig, Random(seed), say
        self._prefix, self._extras = f"s{seed}-", itertools.count()
        folder = rig.folder / f"seed-{seed}"
        folder.mkdir()
        self.folder, self.people = folder, [orders.make_person(self.random) for _ in range(8)]
        self.clients, self.witness = Clients(rig, self._prefix, self.people), Witness(rig, folder)

    def __enter__(self):
        self.witness.__enter__()
        return self

    def __exit__(self, *_):
        self.witness.__exit__()

    def order(self, kind):
        return orders.Order(f"{self._prefix}extra-{next(self._extras)}", kind, self.people[0], emailed=True)

    def submit_extra(self):
        return self.clients.submit(self.order("receipt"))

    def play(self, jobs, decks, at_once):
        """Submit that many jobs over rounds of faults. Each fault comes `decks` times, up to `at_once` in a round."""
        rounds = faults.deal(self.random, decks, at_once)
        planned = orders.make_orders(self.random, self._prefix, self.people, jobs)
        for number, names in enumerate(rounds):
            batch = planned[number * jobs // len(rounds) : (number + 1) * jobs // len(rounds)]
            self._say(f"{time.strftime('%X')} round {number + 1} of {len(rounds)}: {'; '.join(names)}")
            self.round(batch, names)
            with contextlib.suppress(TimeoutError):  # What is stuck is for the checker to name.
                wait_for(lambda: len(self.witness.unfinished) <= _BACKLOG, PATIENCE)

    def round(self, batch, names):
        """Submit a batch of orders while the named faults strike, and wait until they are over."""

        def strike(name, random):
            time.sleep(random.uniform(0, _ROUND_SECONDS / 2))
            faults.FAULTS[name][1](self, random)

        with ThreadPoolExecutor(len(names)) as threads:
            strikes = [threads.submit(strike, name, Random(self.random.random())) for name in names]
            for order in batch:
                self.clients.submit(order)
                time.sleep(_ROUND_SECONDS / len(batch))
            for each in strikes:
                each.result()

    def scene(self):
        """Write the journal, and return what the checker is to look at."""
        (self.folder / "journal.json").write_text(json.dumps(self.clients.journal))
        rig, programs = self.rig, {package: fetch(package) for package in ("poppler", "tesseract")}
        mailbox, cluster = rig.env["MAILPIT_URL"], rig.cluster.folder.root
        return checker.Scene(rig.api, rig.bucket(), mailbox, self.folder, cluster, programs)

    def settle(self, patience=PATIENCE):
        """Wait until no job moves and the sweep has come round. If that never happens, the checker says why."""
        with contextlib.suppress(TimeoutError):
            wait_for(lambda: not self.witness.unfinished, patience)
            deadline = time.monotonic() + patience
            while checker.is_tidying(self.scene()) and time.monotonic() < deadline:
                time.sleep(2)
