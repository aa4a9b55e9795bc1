"""Tables as people save them from spreadsheets."""
