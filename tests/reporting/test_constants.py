from drift_tasks.reporting.constants import named_numbers


def test_every_named_number_of_the_method_has_its_reason():
    numbers = named_numbers()
    assert {"REFIT_SHARES", "LEAST_OLD_MISFIT"} <= {each.name for each in numbers}
    assert [(each.module, each.name) for each in numbers if not each.reason] == []
