"""Stores the run folders, the history database, sign-offs and the record of which mails were sent."""
