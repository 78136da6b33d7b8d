"""CHAIR: the objects that a caption names and that are not in its image.

`tagger` turns a caption into lemmas, `vocabulary` finds the objects among those, and `truth` says what is in the image.
"""
