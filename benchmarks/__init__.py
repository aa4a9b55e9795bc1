"""Speed and memory, side by side with the peers. docs/performance.md has the commands and the figures."""
