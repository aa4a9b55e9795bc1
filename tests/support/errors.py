"""Looks inside an error's message."""

from drift_tasks.errors import Setting


def settings_named(error):
    return [part.key for part in error.args if isinstance(part, Setting)]
