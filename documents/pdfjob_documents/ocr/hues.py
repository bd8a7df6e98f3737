"""Print that differs from its paper in hue alone, which is lost when a picture is made grey."""

import numpy as np

from pdfjob_documents.pdf.pdfium import Grey

#: An edge is looked for between pixels this far apart, since enlarging blurs it.
_STEP = 3
#: So many levels apart are plain to see; so few are too faint for OCR.
_PLAIN, _FAINT = 60, 40
#: The edges of a few letters.
_FEWEST_EDGES = 60


def telling_channel(grey: Grey, colours: Grey) -> Grey | None:
    """The colour channel with the most edges that the grey lacks, if it has enough for a word."""

    def steps(levels: Grey) -> Grey:
        sampled = levels[::_STEP, ::_STEP]
        left, right = sampled[:, :-1], sampled[:, 1:]
        return np.maximum(left, right) - np.minimum(left, right)

    is_flat, across = steps(grey) < _FAINT, steps(colours[..., :3])
    edges = ((across > _PLAIN) & is_flat[..., None]).sum((0, 1))
    # Ordinary coloured print has such edges too, on the slopes of those that the grey does show.
    if edges.max() < max(_FEWEST_EDGES, 0.25 * np.count_nonzero(~is_flat)):
        return None
    return np.ascontiguousarray(colours[..., edges.argmax()])
