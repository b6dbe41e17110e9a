"""`AgendaParse-v1` and `AgendaScore-v0`, whose agents see the items themselves."""
