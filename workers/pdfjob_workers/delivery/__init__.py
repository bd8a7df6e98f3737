"""Emailing a signed PDF at most once.

`claim_and_send` has the steps, `message` the email, `smtp` the protocol, and `outbox` what all sends share.
"""
