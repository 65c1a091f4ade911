"""The necessity evaluator: what in a text is worth keeping, and how sure we are."""
