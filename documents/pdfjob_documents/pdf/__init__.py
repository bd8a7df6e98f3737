"""Reads PDFs: their objects, content streams, fonts, images and geometry. Changes no file."""
