import re


def marked(detector, case):
    """Return the case with «guillemets» around what the detector finds, in place of its own."""
    text = re.sub("[«»]", "", case)
    for span in reversed(detector.find(text)):
        text = f"{text[: span.start]}«{text[span.start : span.end]}»{text[span.end :]}"
    return text
