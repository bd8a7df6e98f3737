"""How light a colour is, from 0 for black to 1 for white."""

from collections.abc import Sequence

#: A colour below this is dark. Charcoal and navy are; pure red and mid grey are not.
DARK = 0.28
#: From this on, a colour stands out against any dark one.
LIGHT = 0.5
#: Through paint of this opacity, print can hardly be read.
OPAQUE = 0.85
#: In place of a brightness: an opaque colour that only a rendering can tell, such as a spot colour or a gradient; and
#: a tiling pattern, which may also have gaps.
UNKNOWN, TILED = -1.0, -2.0


def measure_brightness(components: Sequence[float]) -> float:
    """Measure a grey, RGB or CMYK colour, told apart by its number of components."""
    if len(components) == 1:
        return max(components[0], 0)
    if len(components) == 3:
        red, green, blue = components
        return max(0.3 * red + 0.59 * green + 0.11 * blue, 0)
    if len(components) == 4:
        cyan, magenta, yellow, black = components
        return max((1 - 0.3 * cyan - 0.59 * magenta - 0.11 * yellow) * (1 - black), 0)
    return UNKNOWN


def is_dark(components: Sequence[float]) -> bool:
    return 0 <= measure_brightness(components) < DARK
