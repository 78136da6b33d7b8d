"""Reads the spans that tracing tools export, and makes one record of each trace."""
