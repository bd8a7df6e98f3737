"""Logs, traces and stack frames, none of which may hold personal data."""
