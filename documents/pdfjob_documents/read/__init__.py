"""Reads a page, from its text layer and from its pixels, into one page model."""
