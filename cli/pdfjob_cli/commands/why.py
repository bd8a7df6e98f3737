"""`pdfjob why`: where a job or a pool stands, from the API server alone, so it works while the operator is down."""

import contextlib
from collections import Counter
from collections.abc import Iterator
from datetime import UTC, datetime
from itertools import zip_longest
from typing import Any

import click

from pdfjob.kube.api import JOBS, POOLS, Body, Refused
from pdfjob.resources.job import PdfJob
from pdfjob.resources.phases import SETTLED, Phase
from pdfjob.resources.pool import PdfWorkerPool
from pdfjob.telemetry import tracing
from pdfjob_cli.support.advice import advise
from pdfjob_cli.support.session import Session, echo_json, in_cluster, opaque_id, output_option

Told = dict[str, Any]


def duration(seconds: float) -> str:
    if seconds < 60:
        return f"{seconds * 1000:.0f}ms" if seconds < 1 else f"{int(seconds)}s"
    large, small, units = next(
        each for each in ((86400, 3600, "dh"), (3600, 60, "hm"), (60, 1, "ms")) if seconds >= each[0]
    )
    return f"{int(seconds // large)}{units[0]}{int(seconds % large // small):02}{units[1]}"


def _table(rows: list[tuple[object, ...]]) -> Iterator[str]:
    widths = [max(len(str(cell)) for cell in column) for column in zip(*rows, strict=True)]
    for row in rows:
        yield "  " + "  ".join(str(cell).ljust(width) for cell, width in zip(row, widths, strict=True)).rstrip()


def _seconds(since: datetime, until: datetime) -> float:
    return round(max(0, (until - since).total_seconds()), 3)


def tell_job(job: PdfJob, pool: PdfWorkerPool | None, system: str, now: datetime) -> Told:
    status, advice = job.status, advise(job, pool, system, now)
    age = _seconds(status.phase_since or job.metadata.creation_timestamp, now)
    late = next((each.message for each in status.conditions if each.type == "Overdue"), "")
    # By the clock, and not by the condition, which an operator that is down cannot set.
    has_clock = status.phase not in SETTLED and not job.spec.suspend
    return {
        "name": job.metadata.name,
        "namespace": job.metadata.namespace,
        "pool": job.spec.pool_ref.name,
        "subject": job.spec.subject,
        "correlationID": status.correlation_id or job.spec.correlation_id,
        "traceID": tracing.trace_id(job),
        "phase": status.phase.value,
        "ageSeconds": age,
        "overdue": bool(late or (has_clock and pool and age >= pool.spec.stalled_after_seconds)),
        "reason": status.reason,
        "message": status.message or status.phase.meaning,
        "attempt": status.attempt,
        "failures": status.failures,
        "maxAttempts": job.spec.max_attempts,
        "nextAttemptAt": status.wire().get("nextAttemptAt"),
        "provider": status.provider and status.provider.wire(),
        "delivery": status.delivery and status.delivery.state,
        "cleanup": status.cleanup,
        "timeline": [
            step.wire() | {"seconds": _seconds(step.at, following.at if following else now)}
            for step, following in zip_longest(status.history, status.history[1:])
        ],
        "waitsFor": advice.waits_for,
        "owner": status.phase.owner,
        "next": advice.command,
        "runbook": late.rpartition(" ")[2] or None,
    }


def _moment(wire: str | None) -> str | None:
    return wire and f"{wire[:19].replace('T', ' ')}Z"


def _provider_facts(provider: Told) -> Told:
    polls = f"{provider['polls']}, the last at {_moment(provider.get('lastPollAt'))}"
    return {
        "Renderer": provider["name"],
        "Its job ID": provider.get("jobID"),
        "Polls": provider["polls"] and polls,
        "Throttled": provider["throttles"],
    }


def _job_lines(job: Told) -> Iterator[str]:
    late = ", OVERDUE" * job["overdue"]
    yield f"{job['namespace']}/{job['name']}: {job['phase']} for {duration(job['ageSeconds'])}{late}"
    yield f"{job['reason']}: {job['message']}" if job["reason"] else job["message"]
    yield ""
    steps = [
        (_moment(step["at"]), step["phase"], step["attempt"] or "", duration(step["seconds"]))
        for step in job["timeline"]
    ]
    if steps:
        yield from (*_table([("SINCE", "PHASE", "ATTEMPT", "FOR"), *steps]), "")
    facts = {
        "Subject": job["subject"],
        "Correlation ID": job["correlationID"],
        "Trace ID": job["traceID"],
        "Pool": job["pool"],
        "Failures": job["failures"] and f"{job['failures']} of {job['maxAttempts']}",
        **(_provider_facts(job["provider"]) if job["provider"] else {}),
        "Next attempt": _moment(job["nextAttemptAt"]),
        "Email": job["delivery"],
        "Cleanup": job["cleanup"],
        "Waits for": job["waitsFor"],
        "Owner": job["owner"],
        "Runbook": job["runbook"],
        "Next": job["next"],
    }
    yield from _table([(name, fact) for name, fact in facts.items() if fact])


def _since(body: Body) -> datetime:
    return datetime.fromisoformat(body["status"].get("phaseSince") or body["metadata"]["creationTimestamp"])


async def _tell_pools(session: Session, pools: dict[str, PdfWorkerPool], system: str) -> list[Told]:
    counts: Counter[tuple[str, str]] = Counter()
    oldest: dict[tuple[str, str], tuple[tuple[bool, datetime], Body]] = {}
    async for body in session.api.each(JOBS, session.namespace, fields=f"status.phase!={Phase.COMPLETED}"):
        where = body["spec"]["poolRef"]["name"], body["status"]["phase"]
        rank = body["spec"]["suspend"], _since(body)  # A suspended job must not hide the one that pages.
        counts[where] += 1
        if where not in oldest or rank < oldest[where][0]:
            oldest[where] = rank, body
    told, now = [], datetime.now(UTC)
    for name in sorted({*pools, *(name for name, _ in oldest)}):
        pool = pools.get(name)
        jobs = [PdfJob.model_validate(oldest[name, phase][1]) for phase in Phase if (name, phase) in oldest]
        phases = [
            {
                "phase": job.status.phase,
                "jobs": counts[name, job.status.phase],
                "oldest": tell_job(job, pool, system, now),
            }
            for job in jobs
        ]
        spec, status = (pool.spec.wire(), pool.status.wire()) if pool else (None, None)
        told.append({"name": name, "namespace": session.namespace, "spec": spec, "status": status, "phases": phases})
    return told


def _pool_lines(pool: Told) -> Iterator[str]:
    title, spec, status = f"Pool {pool['namespace']}/{pool['name']}", pool["spec"], pool["status"]
    if spec is None:
        yield f"{title} does not exist, but jobs name it."
    else:
        most = f", at most {spec['maxReplicas']}" * (spec["scaling"] == "Age")
        workers = f"{status['readyReplicas']} of {status['replicas']} workers ready{most}"
        yield f"{title}: {workers}; {status['leased']} of {status['slots']} slots busy"
        if paused := [part for part, is_paused in spec["paused"].items() if is_paused]:
            yield f"  PAUSED: {', '.join(paused)}"
        yield from (f"  {each['message']}" for each in status["conditions"] if each["status"] == "False")
    rows: list[tuple[object, ...]] = [("PHASE", "JOBS", "OLDEST", "FOR", "OWNER", "REASON")]
    for each in pool["phases"]:
        job = each["oldest"]
        age = duration(job["ageSeconds"]) + " OVERDUE" * job["overdue"]
        rows.append((each["phase"], each["jobs"], job["name"], age, job["owner"], job["reason"] or ""))
    yield from _table(rows) if pool["phases"] else ["  No job is open."]
    if late := [each["oldest"] for each in pool["phases"] if each["oldest"]["overdue"]]:
        yield f"  Next: pdfjob why {max(late, key=lambda job: job['ageSeconds'])['name']} -n {pool['namespace']}"


async def _find(session: Session, name: str | None, subject: str | None, correlation_id: str | None) -> list[PdfJob]:
    if name is not None:
        return [await session.job(name)]
    jobs = await session.jobs(f"spec.subject={subject}" if subject else f"status.correlationID={correlation_id}")
    if correlation_id:  # A job that the operator has not seen has the ID only in its spec.
        unseen = await session.jobs("status.correlationID=")
        jobs += [job for job in unseen if job.spec.correlation_id == correlation_id]
    if not jobs:
        record = f"pdfjob audit --subject {subject or 'SUBJECT'} -n {session.namespace}"
        raise click.ClickException(f"No PdfJob in {session.namespace} matches. For deleted jobs, run: {record}")
    return sorted(jobs, key=lambda job: job.metadata.creation_timestamp)


@click.command()
@click.argument("name", metavar="[JOB]", required=False)
@click.option("--subject", callback=opaque_id, help="Every job of this order, application or conversation.")
@click.option("--correlation-id", callback=opaque_id, help="Every job with this correlation ID.")
@output_option
@in_cluster
async def why(session: Session, output: str, **chosen: str | None) -> None:
    """Show a job's timeline, what it waits for, who owns that, and the next command.

    With no job, show each pool and its oldest job in each phase.
    """
    given = sum(each is not None for each in chosen.values())
    if given > 1:
        raise click.UsageError("Give one of JOB, --subject and --correlation-id.")
    pools, system = {}, "pdfjob-system"
    with contextlib.suppress(Refused):  # The right to read jobs is enough.
        pools = {
            body["metadata"]["name"]: PdfWorkerPool.model_validate(body)
            async for body in session.api.each(POOLS, session.namespace)
        }
        system = (await session.settings()).get("operatorNamespace", system)
    if given:
        jobs, now = await _find(session, **chosen), datetime.now(UTC)
        told = [tell_job(job, pools.get(job.spec.pool_ref.name), system, now) for job in jobs]
    else:
        told = await _tell_pools(session, pools, system)
    if output == "json":
        echo_json({"version": 1, "jobs" if given else "pools": told})
    else:
        click.echo("\n\n".join("\n".join((_job_lines if given else _pool_lines)(each)) for each in told))
