"""Every sentence about a run, written once for the report, the mail and the command line."""
