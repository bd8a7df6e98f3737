"""Trains the head of the name model. Not part of the installed package."""
