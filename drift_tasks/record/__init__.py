"""What is kept: run folders, the history database, sign-offs and the ledger of mail."""
