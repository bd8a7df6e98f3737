"""What every request starts from: the caller's rights first, and only then the tenant."""

from pdfjob.kube.api import Api
from pdfjob.tenant import Tenant
from pdfjob_gateway.auth.access import Access, Caller, Right
from pdfjob_gateway.refusals import Cause, Refusal
from pdfjob_gateway.settings import GatewaySettings
from pdfjob_gateway.tenants.served import ServedTenant


class Gateway:
    def __init__(self, api: Api, settings: GatewaySettings) -> None:
        self.settings = settings
        self.access = Access(api)
        self.tenants = {
            namespace: ServedTenant(Tenant.open(api, namespace, settings.store, secret), settings)
            for namespace, secret in settings.tenants.items()
        }

    async def admit(
        self, token: str | None, right: Right, namespace: str, job: str = ""
    ) -> tuple[Caller, ServedTenant]:
        """Identify the caller and check the right, and only then look the tenant up."""
        caller = await self.access.identify(token)
        await self.access.require(caller, right, namespace, job)
        if namespace not in self.tenants:
            raise Refusal.because(Cause.NOT_A_TENANT)
        return caller, self.tenants[namespace]
