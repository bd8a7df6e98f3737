"""DocRaptor's asynchronous API. It has no idempotency key, and says 403 for too many documents at once."""

import base64

from pdfjob.providers.client import Provider, Ticket


class DocRaptor(Provider):
    throttling = (403, 429)

    @property
    def authorization(self) -> str:
        return "Basic " + base64.b64encode(f"{self._key}:".encode()).decode()

    def download_origins(self) -> tuple[str, ...]:
        """Also allow the host of its documented `download_url`, which is not that of its API."""
        official = ("https://docraptor.com",) if self.settings.url.startswith("https://api.docraptor.com") else ()
        return (*self.settings.download_origins, *official)

    async def submit(self, html: str, paper: str, token: str) -> Ticket:
        document = {
            "name": token,
            "document_type": "pdf",
            "document_content": html,
            "test": self.settings.test,
            "javascript": False,
            "ignore_resource_errors": False,
            "prince_options": {"no_network": True, "no_xinclude": True, "javascript": False},
        }
        return Ticket(job_id=self.identifier((await self.ask("/async_docs", document)).get("status_id"), "status_id"))

    async def poll(self, job_id: str) -> str | None:
        match await self.ask(f"/status/{job_id}"):
            case {"status": "queued" | "working"}:
                return None
            case {"status": "completed", "download_id": str(download_id)}:
                return self.address(f"/download/{self.identifier(download_id, 'download_id')}")
            case {"status": "completed", "download_url": str(url)} if url:
                return url
            case {"status": "failed" | "killed"}:
                raise self.failed("could not make the document", dead=True)
        raise self.unexpected("no known status, or none with a download")
