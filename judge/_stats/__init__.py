"""Pure arithmetic on scores. Nothing here reads or writes."""
