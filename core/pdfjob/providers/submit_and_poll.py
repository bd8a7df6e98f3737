"""An API that takes HTML under a bearer key, and is asked after its job. The chart maps its paths, fields and words."""

from typing import Any

from pdfjob.providers.client import Provider, Ticket


def _find_value(reply: dict[str, Any], paths: tuple[str, ...]) -> object:
    """Return the value at the first of the dotted paths that has one."""
    for path in paths:
        found: object = reply
        for step in path.split("."):
            found = found.get(step) if isinstance(found, dict) else None
        if found not in (None, ""):
            return found
    return None


class SubmitAndPoll(Provider):
    @property
    def authorization(self) -> str:
        return f"Bearer {self._key}"

    @property
    def is_idempotent(self) -> bool:
        return self.settings.idempotent

    async def submit(self, html: str, paper: str, token: str) -> Ticket:
        body = {"html": html, "page_size": paper, "idempotency_key": token}
        reply = await self.ask(self.settings.submit_path, body, {"Idempotency-Key": token})
        fields = self.settings.fields
        job_id, url = _find_value(reply, fields.id), _find_value(reply, fields.url)
        if reply.get("ok") is False:
            raise self.failed("did not take the document", dead=True)
        if job_id is None and isinstance(url, str):
            return Ticket(url=url)
        return Ticket(job_id=self.identifier(job_id, fields.id[0]))

    async def poll(self, job_id: str) -> str | None:
        reply = await self.ask(self.settings.status_path.replace("{id}", job_id))
        fields, statuses = self.settings.fields, self.settings.statuses
        status, url = str(_find_value(reply, fields.status)).lower(), _find_value(reply, fields.url)
        if status in map(str.lower, statuses.failed):
            raise self.failed("could not make the document", dead=True)
        if status in map(str.lower, statuses.pending):
            return None
        if status not in map(str.lower, statuses.done):
            raise self.unexpected(f"at {fields.status[0]} nothing that its `statuses` list")
        if not isinstance(url, str):
            raise self.unexpected(f"no {fields.url[0]}")
        return url
