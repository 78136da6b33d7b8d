"""One model of a conversation, and the spellings of messages that map onto it."""
