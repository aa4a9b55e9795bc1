-- policies.sql for a severity model, which shares claims.sql and adds amounts.sql. Only the prediction differs.
select
    policy_id,
    start_date,
    end_date,
    cancel_date,
    predicted_severity as predicted,  -- the mean final cost of a claim that is not nil
    driver_age,
    region,
    vehicle_class
from car_policies
where start_date < :period_end
  and end_date >= :period_start
