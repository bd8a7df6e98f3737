"""`pdfjob keys`."""

import click

from pdfjob_cli.support.session import Session, echo_json, in_cluster, output_option


@click.group()
def keys() -> None:
    """A tenant's signing keys. No change needs a restart."""


@keys.command()
@in_cluster
async def export(session: Session) -> None:
    """Print the current and retired public keys as PEM, without the revoked ones."""
    pem = (await (await session.keyring()).trust()).pem()
    if not pem:
        raise click.ClickException("The tenant has no trusted key yet. Is the operator running?")
    click.echo(pem, nl=False)


@keys.command("list")
@output_option
@in_cluster
async def list_(session: Session, output: str) -> None:
    """List the keys by ID, as evidence names them."""
    private, trust = await (await session.keyring()).current()
    states = (
        dict.fromkeys(trust.keys, "retired") | {private.key_id: "current"} | dict.fromkeys(trust.revoked, "revoked")
    )
    if output == "json":
        echo_json([{"keyID": key_id, "state": state} for key_id, state in states.items()])
    else:
        click.echo("\n".join(f"{key_id}  {state}" for key_id, state in states.items()))


@keys.command()
@in_cluster
async def rotate(session: Session) -> None:
    """Sign with a new key. The old one is retired: what it signed still verifies."""
    click.echo(f"Now signing with {await (await session.keyring()).rotate()}.")


@keys.command()
@click.argument("key_id")
@in_cluster
async def revoke(session: Session, key_id: str) -> None:
    """Stop every send and download under a key, for good. If it is the current key, a new one takes its place."""
    keyring, key_id = await session.keyring(), key_id.lower()
    private, trust = await keyring.current()
    if key_id not in trust.keys:
        raise click.ClickException("The tenant has no key with that ID. `pdfjob keys list` shows them.")
    await keyring.revoke(key_id)
    click.echo(f"Revoked {key_id}. `pdfjob reissue --subject S` makes a subject's work again.")
    if key_id == private.key_id:
        click.echo(f"Now signing with {await keyring.rotate()}.")
