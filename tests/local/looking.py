"""Ways to look at a local cluster from outside."""

import json
import urllib.request
from contextlib import suppress
from pathlib import Path

import psutil

PUPPET = Path(__file__).with_name("puppet.py")


def get(cluster, *arguments):
    return json.loads(cluster.kubectl("get", "-o", "json", *arguments))


def http(url):
    """Fetch a URL's body, or return None if there is no good answer."""
    with suppress(OSError), urllib.request.build_opener(urllib.request.ProxyHandler({})).open(url, timeout=10) as got:
        return got.read().decode()
    return None


def runs(pid):
    """Say whether the process is alive."""
    with suppress(psutil.NoSuchProcess):
        return psutil.Process(pid).status() != psutil.STATUS_ZOMBIE
    return False


def processes_in(folder):
    """List the processes that work in a folder, as a cluster's components and Pods do, and all that they start."""
    return [
        each for each in psutil.process_iter(["cwd", "uids"]) if Path(each.info["cwd"] or "/").is_relative_to(folder)
    ]
