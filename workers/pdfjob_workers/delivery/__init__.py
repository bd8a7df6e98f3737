"""Emailing a signed PDF at most once: `claim_and_send` has the steps, `message` the email, and `smtp` the protocol."""
