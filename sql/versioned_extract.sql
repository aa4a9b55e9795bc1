-- A scored extract of the predictions as they were stored: a row for each term and quarter.
select
    policy_id,
    call_outs,            -- known on the day, so there is nothing to develop
    earned_years,
    predicted_frequency,  -- as scored when the term was written, with any factor then in force
    term_start,           -- columns.written_date: tells which terms a recalibration has reached
    model_version,        -- columns.version: keeps one version's rows apart from another's
    vehicle_age,
    cover
from breakdown_exposure
where quarter_start >= :period_start
  and quarter_start < :period_end
