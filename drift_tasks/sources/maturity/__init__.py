"""Claims development, season and inflation, worked out for each row from its accident months."""
