"""The web application: its routes, its outermost layer and its certificate."""
