"""Processes that end as containers do: when the first one exits, all that it started is killed.

The node adopts orphans, so that none escapes by leaving its session, and it alone reaps children.
"""

import asyncio
import ctypes
import os
import signal
import subprocess
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

import psutil

from pdfjob_cli.local.node.memory import Membership, is_over_limit

#: A process fills about 100 MB in this time, and so can overshoot its limit by that much.
_SAMPLE_SECONDS = 0.1
_PR_SET_PDEATHSIG = 1
_PR_SET_CHILD_SUBREAPER = 36
_prctl = ctypes.CDLL(None).prctl


@dataclass
class PodProcess:
    pid: int
    exit_code: asyncio.Future[int]
    """128 plus the signal's number for one that was killed, as a container runtime reports it."""
    memory_limit: int | None
    oom_killed: bool = False

    def stop(self, grace_seconds: float) -> None:
        self.signal(signal.SIGTERM)
        self.kill_after(grace_seconds)

    def kill_after(self, seconds: float) -> None:
        asyncio.get_running_loop().call_later(seconds, self.signal, signal.SIGKILL)

    def signal(self, number: int) -> None:
        if not self.exit_code.done():  # Not reaped, so the ID is still its own.
            os.kill(self.pid, number)


class ProcessTable:
    def __init__(self) -> None:
        self._running: dict[int, PodProcess] = {}
        _prctl(_PR_SET_CHILD_SUBREAPER, 1)
        asyncio.get_running_loop().add_signal_handler(signal.SIGCHLD, self._reap)

    def start(
        self, command: list[str], env: dict[str, str], cwd: Path, log_file: Path, memory_limit: int | None
    ) -> PodProcess:
        with log_file.open("ab") as output:
            started = subprocess.Popen(
                command,
                env=env,
                cwd=cwd,
                stdin=subprocess.DEVNULL,
                stdout=output,
                stderr=output,
                start_new_session=True,
                preexec_fn=lambda: _prctl(_PR_SET_PDEATHSIG, int(signal.SIGKILL)),
            )
        started.returncode = 0  # Keeps `subprocess` from reaping it.
        self._running[started.pid] = PodProcess(started.pid, asyncio.get_running_loop().create_future(), memory_limit)
        return self._running[started.pid]

    async def enforce_memory_limits(self) -> None:
        """Kill every process of a container that passes its limit, as cgroup v2 does under a kubelet."""
        membership = Membership()
        while True:
            await asyncio.sleep(_SAMPLE_SECONDS)
            for first, pids in membership.sample(self._running).items():
                process = self._running[first]
                if not process.memory_limit or process.oom_killed:
                    continue
                if is_over_limit(pids, process.memory_limit):
                    process.oom_killed = True
                    # The first process goes first, or it could see a child die and act on that.
                    process.signal(signal.SIGKILL)
                    for pid in pids:
                        with suppress(ProcessLookupError):
                            os.kill(pid, signal.SIGKILL)

    def _reap(self) -> None:
        """Collect the exit codes of the children that ended, and kill whatever they left behind."""
        with suppress(ChildProcessError):
            while (ended := os.waitpid(-1, os.WNOHANG))[0]:
                if process := self._running.pop(ended[0], None):
                    code = os.waitstatus_to_exitcode(ended[1])
                    process.exit_code.set_result(code if code >= 0 else 128 - code)
        for child in psutil.Process().children():
            with suppress(psutil.NoSuchProcess, ProcessLookupError):
                if os.getsid(child.pid) not in self._running:
                    for orphan in (*child.children(recursive=True), child):
                        os.kill(orphan.pid, signal.SIGKILL)
