"""A real Prometheus and Alertmanager on loopback, set up from the shipped examples with shorter waits."""

import contextlib
import json
import subprocess

import requests
import yaml

from pdfjob_cli.local.release import CHART
from tests.cluster.platform import PATIENCE
from tests.mail import free_port
from tests.waiting import wait_for

http = requests.Session()
http.trust_env = False


def _load_shipped(name):
    return yaml.safe_load((CHART / "monitoring" / name).read_text())


@contextlib.contextmanager
def _running(program, folder, config, *flags):
    """Run a server on loopback with that configuration, and give its URL once it is ready."""
    address = f"127.0.0.1:{free_port()}"
    (folder / "config.yaml").write_text(yaml.dump(config))
    command = [program, f"--config.file={folder / 'config.yaml'}", f"--web.listen-address={address}", *flags]
    with (folder / "log").open("w") as log, subprocess.Popen(command, cwd=folder, stderr=log) as process:

        def ready():
            assert process.poll() is None, (folder / "log").read_text()
            with contextlib.suppress(requests.ConnectionError):
                return http.get(f"http://{address}/-/ready", timeout=30).ok

        try:
            wait_for(ready, PATIENCE)
            yield f"http://{address}"
        finally:
            process.kill()


class Alertmanager:
    def __init__(self, url, sink):
        self.url, self._sink = url, sink

    def post(self, path, body):
        http.post(f"{self.url}/api/v2/{path}", json=body, timeout=30).raise_for_status()

    def alerts(self):
        return http.get(f"{self.url}/api/v2/alerts", timeout=30).json()

    def paged(self, **labels):
        """List each matching alert of each notification that the pager has had."""
        alerts = [alert for body in self._sink.bodies("/pager") for alert in json.loads(body)["alerts"]]
        return [alert for alert in alerts if labels.items() <= alert["labels"].items()]


@contextlib.contextmanager
def alertmanager(program, folder, sink):
    config = _load_shipped("alertmanager.yaml")
    config["route"]["routes"][0] |= {"group_wait": "1s", "group_interval": "1s"}
    for receiver in config["receivers"]:
        (webhook,) = receiver["webhook_configs"]
        webhook["url"] = f"{sink.url}/{receiver['name']}"
    with _running(program, folder, config, f"--storage.path={folder}", "--cluster.listen-address=") as url:
        yield Alertmanager(url, sink)


class Prometheus:
    def __init__(self, url):
        self.url = url

    def get(self, path, **parameters):
        answer = http.get(f"{self.url}/api/v1/{path}", params=parameters, timeout=30)
        assert answer.ok, (parameters, answer.text)
        return answer.json()["data"]

    def values(self, query, **parameters):
        return [float(each["value"][1]) for each in self.get("query", query=query, **parameters)["result"]]

    def until(self, query):
        """Wait until the query has a result, and return its values."""
        try:
            return wait_for(lambda: self.values(query), PATIENCE)
        except TimeoutError:
            raise AssertionError(f"Prometheus never had a result for {query}") from None

    def let_evaluate(self, times):
        """Wait for so many more evaluations of the pages."""
        (now,) = self.until("vector(time())")
        self.until(f"timestamp(pdfjob:runbooks:info) > {now + times}")


@contextlib.contextmanager
def prometheus(program, folder, kubeconfig, alertmanager_url=None):
    rules, config = _load_shipped("rules.yaml"), _load_shipped("prometheus.yaml")
    next(rule for rule in rules["groups"][0]["rules"] if rule.get("alert") == "PdfJobStalled")["for"] = "2s"
    (folder / "rules.yaml").write_text(yaml.dump(rules))
    config["global"] = {"scrape_interval": "1s", "evaluation_interval": "1s"}
    config["scrape_configs"][0]["kubernetes_sd_configs"][0]["kubeconfig_file"] = str(kubeconfig)
    targets = [alertmanager_url.removeprefix("http://")] if alertmanager_url else []
    config["alerting"]["alertmanagers"][0]["static_configs"] = [{"targets": targets}]
    with _running(program, folder, config, f"--storage.tsdb.path={folder / 'data'}") as url:
        yield Prometheus(url)
