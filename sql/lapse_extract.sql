-- A scored extract for a 0/1 outcome: a row for each renewal invited. With no exposure column, each row counts once.
select
    lapsed,           -- 1 or 0, and known on the renewal date, so there is nothing to develop
    predicted_lapse,  -- a probability
    price_change,
    years_held,
    driver_age,
    payment,
    region
from renewals
where renewal_date >= :period_start
  and renewal_date < :period_end
