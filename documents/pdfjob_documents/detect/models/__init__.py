"""The name model: where it is kept, how it is converted, and how it is run."""
