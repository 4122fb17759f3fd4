"""Multi-rank tasks. Each rank is an ordinary worker of the judge, connected to the others of its group."""
