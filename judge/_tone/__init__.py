"""The tone benchmark: draws images, checks a set, and asks about each at five levels of pressure."""
