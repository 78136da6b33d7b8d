"""One module or package for each command, with its function, its analysis and its tables.

The functions are the Python interface, and the command line calls nothing else.
"""
