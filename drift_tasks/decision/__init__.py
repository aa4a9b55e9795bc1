"""The one decision rule, and its wording for a committee."""
