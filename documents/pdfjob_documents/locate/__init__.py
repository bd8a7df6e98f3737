"""Finds the personal data on a page, by what stands where: labels, address blocks, cards and pictures.

`detect` judges text alone, and serves templates too. The recognizers here add what only a page can tell. Each gives
marks with a score and a reason, and `finder` turns those into removals and questions.
"""
