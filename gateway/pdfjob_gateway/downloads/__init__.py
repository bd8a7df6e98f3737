"""Handing out PDFs and their evidence, to callers and to links."""
