"""Control tokens: the keys, bindings, identities and paths that an agent must not lose."""
