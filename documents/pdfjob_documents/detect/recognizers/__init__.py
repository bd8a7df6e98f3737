"""One recognizer for each kind of personal data."""
