"""Every sentence about a run, written once for the pack, the mail and the command line."""
