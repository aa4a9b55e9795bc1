"""Statistics: arrays in, frozen results out, no I/O."""
