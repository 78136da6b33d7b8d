"""`h-rate`: whether a response commits to a name, a time or an object that is not in the image.

`scorer` says which of the three a record asks about. `names` and `times` find the values that a response
mentions, and `stance` says which of them it stands by. `objects` reads the third kind.
"""

from judge._scorers.rules.h_rate.scorer import HRate, is_right

__all__ = ["HRate", "is_right"]
