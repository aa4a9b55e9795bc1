"""Quick ways to figures that are defined elsewhere. Each is tested against its plain definition."""
