"""Figures for people and for other programs. Users' text stays text in every format."""
