"""Claims that are still developing: their patterns, given or estimated, and the allowance for them."""
