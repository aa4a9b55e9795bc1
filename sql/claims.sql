-- Policy and claim tables, part two: a row for each claim.
-- Here :period_start lies years back, because the reporting delay is estimated from past claims.
-- The pipeline itself leaves out what was reported after the as-at date.
-- Severity and burning cost take their amounts from amounts.sql. Without such a history, return amount here.
select
    claim_id,
    policy_id,
    accident_date,
    report_date
from car_claims
where accident_date >= :period_start
  and accident_date < :period_end
