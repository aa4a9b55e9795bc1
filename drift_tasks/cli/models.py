"""Chooses the models that a command works on. Each is loaded apart, so that one's mistake does not stop the rest."""

from pathlib import Path

from drift_tasks.errors import InputError


def chosen_models(config: Path, wanted: list[str] | None) -> list[str]:
    from drift_tasks.config.loading import model_names

    names = model_names(config)
    for name in wanted or []:
        if name not in names:
            raise InputError(f"{config.name} has no model {name!r}. Its models are: {', '.join(names)}.")
    return list(dict.fromkeys(wanted or names))
