"""The job controller: `decide` says what happens next, and `reconciler` does the I/O that it asks for."""
