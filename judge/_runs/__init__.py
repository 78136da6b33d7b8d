"""The run folder, written and read. docs/runs.md describes the format."""

from judge._runs.reading import StoredRun
from judge._runs.writing import FORMAT, RunWriter, Staged, check_lines_output, check_output, result_of

__all__ = ["FORMAT", "RunWriter", "Staged", "StoredRun", "check_lines_output", "check_output", "result_of"]
