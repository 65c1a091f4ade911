"""Control tokens: the vault and what feeds it."""
