"""Files and pipes in, counted rows out: reading, following and checkpoints."""
