"""`pdfjob policy revoke`."""

import re

import click

from pdfjob.kube.api import POLICIES
from pdfjob.record import artifacts, layout, ledger, lifecycle_events
from pdfjob.resources.policy import RedactionPolicy
from pdfjob.resources.reasons import Problem
from pdfjob.signing import evidence
from pdfjob.store import Store
from pdfjob_cli.support.session import Session, echo_json, in_cluster, output_option


async def _version(session: Session, named: str) -> str:
    if re.fullmatch("[0-9a-f]{64}", named.lower()):
        return named.lower()
    body = await session.api.get(POLICIES, session.namespace, named)
    if body is None:
        raise click.ClickException("Give a policy's name, or all 64 digits of a version as evidence states it.")
    return RedactionPolicy.model_validate(body).spec.version


async def _was_emailed(store: Store, found: evidence.Evidence) -> bool:
    for book in await ledger.list_for_subject(store, found.predicate.subject_id):
        for slot in await book.slots():
            entry = await book.entry(slot)
            if entry and entry.state != "Unsent" and entry.claim.edition == artifacts.edition_of(found):
                return True
    return False


@click.command()
@click.argument("named", metavar="VERSION")
@click.option("--dry-run", is_flag=True, help="List the subjects, and revoke nothing.")
@output_option
@in_cluster
async def revoke(session: Session, named: str, dry_run: bool, output: str) -> None:
    """Block every PDF made under a faulty policy version, for good, and list the subjects it has served.

    A policy's name stands for its current version. Jobs under that version wait until the policy is corrected.
    """
    version, tenant = await _version(session, named), await session.tenant()
    if not dry_run:
        await lifecycle_events.revoke_policy(
            tenant.store, version, by=await session.user(), keys=await tenant.keyring.signer()
        )
        click.echo(f"Revoked {version}.", err=True)
    trust, served = (await tenant.keyring.trust()).ignoring_revocations(), []
    async for stored in tenant.store.list(layout.EVIDENCE):
        envelope = await tenant.store.get(stored.key)
        try:
            found = evidence.verify(envelope or b"", trust)
        except Problem as problem:
            click.echo(f"{stored.key}: {problem.message}", err=True)
            continue
        if found.predicate.policy_version == version:
            emailed = await _was_emailed(tenant.store, found)
            served.append({"subject": found.predicate.subject_id, "sha256": found.sha256, "emailed": emailed})
    if output == "json":
        echo_json({"version": version, "served": served})
        return
    for each in served:
        click.echo(f"{each['subject']}  {each['sha256']}  {'emailed' if each['emailed'] else 'not emailed'}")
