"""The policy controller."""
