"""OCR engines: pixels in, words with boxes out."""
