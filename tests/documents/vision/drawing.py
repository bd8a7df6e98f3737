"""Pictures for the vision tests. The portrait, the signature and the documents are the demo's own."""

import cv2
import numpy as np
from PIL import Image

from examples.make_uploads import draw_card, draw_payslip, draw_portrait, draw_signature, write
from pdfjob_documents.pdf.geometry import corners

__all__ = ["cover", "draw_card", "draw_payslip", "draw_portrait", "draw_signature", "place", "write"]


def place(picture, size=(1000, 1000), degrees=0, box=None):
    """Lay a picture on the middle of a white page. Returns the page, and a mask of the picture or of a box in it."""
    marked = Image.new("L", picture.size)
    marked.paste(255, box or (0, 0, *picture.size))
    layers = []
    for layer, ground in (picture.convert("RGB"), "white"), (marked, 0):
        turned = layer.rotate(degrees, Image.Resampling.BICUBIC, expand=True, fillcolor=ground)
        page = Image.new(layer.mode, size, ground)
        page.paste(turned, ((size[0] - turned.width) // 2, (size[1] - turned.height) // 2))
        layers.append(np.array(page))
    return layers[0], layers[1] > 127


def cover(figures, mask):
    """Give the share of a mask that the figures cover, and their area as a multiple of the mask's."""
    covered = np.zeros(mask.shape, np.uint8)
    for figure in figures:
        cv2.fillPoly(covered, [np.round(corners(figure.matrix)).astype(np.int32)], 1)
    return covered[mask].mean(), covered.sum() / mask.sum()
