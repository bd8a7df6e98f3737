"""From the body of `POST /jobs` to a PdfJob."""
