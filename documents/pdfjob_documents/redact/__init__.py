"""Writes a new PDF without what was found.

Nothing is edited in place. `editor` marks what must go, and `writer` builds a new file from what is left, so whatever
these modules do not know of is left behind.
"""
