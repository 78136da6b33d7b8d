"""`grounded`: finds the sentences that the context does not support, with no judge."""
