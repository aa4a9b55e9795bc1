"""Turns results into what people read: a run's report and workbook, the mails, the site and the committee paper."""
