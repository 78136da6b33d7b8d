"""The run folder, written and read. docs/topics/runs.md describes the format."""

from judge._runs.reader import StoredRun
from judge._runs.writer import FORMAT, RunWriter, Staged, check_lines_output, check_output, result_of

__all__ = ["FORMAT", "RunWriter", "Staged", "StoredRun", "check_lines_output", "check_output", "result_of"]
