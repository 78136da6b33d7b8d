"""The Batch API: `journal` remembers what was submitted, `service` talks to it, and `executor` runs the rounds."""
