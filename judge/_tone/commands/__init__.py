"""The four `judge tone` commands as functions, a file for each. They ask models through the public functions alone."""

from judge._tone.commands.ladder import tone_ladder
from judge._tone.commands.make import tone_make
from judge._tone.commands.run import ToneRun, tone_run
from judge._tone.commands.validate import tone_validate

__all__ = ["ToneRun", "tone_ladder", "tone_make", "tone_run", "tone_validate"]
