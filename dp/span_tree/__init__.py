"""Binary trees scored span by span."""
