"""The one decision rule. It gives facts, which reporting/ puts into words."""
