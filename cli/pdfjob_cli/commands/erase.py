"""`pdfjob hold` and `pdfjob erase`."""

import click

from pdfjob.record import erasure, lifecycle_events
from pdfjob.resources.phases import FINISHED
from pdfjob_cli.commands.retry import call_off
from pdfjob_cli.support.session import Session, in_cluster, subject_option


@click.command()
@subject_option
@click.option("--release", is_flag=True, help="Lift the hold. What has expired meanwhile goes at the next sweep.")
@in_cluster
async def hold(session: Session, subject: str, release: bool) -> None:
    """Keep all that the store has of a subject, temporary inputs included, from expiry, clean-up and erasure."""
    tenant = await session.tenant()
    lifecycle = await lifecycle_events.load(tenant.store, subject)
    if lifecycle.held == release:
        by, keys = await session.user(), await tenant.keyring.signer()
        await lifecycle_events.add(
            tenant.store, subject, "release" if release else "hold", str(lifecycle.hold_number), by=by, keys=keys
        )
    click.echo(f"{subject} is {'not ' * release}held.")


@click.command()
@subject_option
@in_cluster
async def erase(session: Session, subject: str) -> None:
    """Cancel a subject's jobs, delete its inputs and PDFs from the store, and leave a signed tombstone."""
    tenant = await session.tenant()
    by, keys = await session.user(), await tenant.keyring.signer()
    await erasure.refuse_if_held(tenant.store, subject)
    jobs = await session.jobs(f"spec.subject={subject}")
    for job in jobs:
        if job.status.phase not in FINISHED:
            await call_off(session, job)
    object_keys = {key for job in jobs for key in job.spec.object_keys}
    erased = await erasure.erase(tenant.store, subject, object_keys=object_keys, by=by, keys=keys)
    click.echo(f"Erased {subject}: objects deleted: {erased.objects}; pieces of work closed: {erased.works}.")
    references = [reference for job in jobs for reference in job.spec.references]
    originals = {f"secret/{each.secret_key_ref.name}" for each in references if each.secret_key_ref}
    originals |= {f"configmap/{each.config_map_key_ref.name}" for each in references if each.config_map_key_ref}
    if originals:
        click.echo(
            f"The originals are yours to delete: kubectl -n {session.namespace} delete {' '.join(sorted(originals))}"
        )
