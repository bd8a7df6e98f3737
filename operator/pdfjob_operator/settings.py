"""The operator's settings."""

from pydantic import BaseModel

from pdfjob.serving import PodSettings

_DAY = 86400


class Retention(BaseModel):
    """Lifetimes, in seconds."""

    inputs: float = 7 * _DAY
    artifacts: float = 90 * _DAY
    evidence: float = 2555 * _DAY
    deliveries: float = 2555 * _DAY


class Settings(PodSettings):
    lease_name: str = "pdfjob-operator"
    retention: Retention = Retention()
    sweep_seconds: float = 300
    runbook_base_url: str = "runbooks"

    @property
    def runbooks(self) -> str:
        """Where the runbooks are, without a slash at the end."""
        return self.runbook_base_url.rstrip("/")
