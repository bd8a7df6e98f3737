"""Opens what was uploaded, as a PDF."""
