"""A tenant's keys, and the evidence that they sign."""
