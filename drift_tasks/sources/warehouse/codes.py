"""What each database's fault codes mean for a run."""

import re
from dataclasses import dataclass

from drift_tasks.logins import REFUSAL
from drift_tasks.sources.warehouse.complaints import Complaint


@dataclass(frozen=True)
class Signs:
    """One kind of fault. A code or a SQLSTATE says it best, and words serve the drivers that give neither."""

    codes: dict[str, str]  # by product: a pattern for the whole code
    states: tuple[str, ...]  # how its SQLSTATEs begin
    words: str

    def fit(self, complaint: Complaint) -> bool:
        if complaint.code and re.fullmatch(self.codes.get(complaint.product, ""), complaint.code):
            return True
        return complaint.state.startswith(self.states) or bool(re.search(self.words, complaint.text))


# A wrong, expired or locked login.
REFUSED_LOGIN = Signs(
    codes={
        "mysql": "1044|1045|1130|1698|1862|3118|4151",
        "mssql": "18452|18456|18470|1848[678]",
        "oracle": "ORA-(01005|01017|01045|28000|28001)",
        "snowflake": "390(10[0-2]|144)",
        "databricks": "401|403",
        "bigquery": "RefreshError|Unauthorized|DefaultCredentialsError",
    },
    states=("28",),
    words=f"(?i){REFUSAL.pattern}|^Failed to connect to DB: ",
)

TIMEOUT = Signs(
    codes={"mysql": "1969|3024", "oracle": "DPY-4024|DPI-1067|ORA-03156", "snowflake": "630"},
    states=("HYT00",),
    words=r"(?i)statement timeout|max_statement_time|statement execution time",
)

# A lost or busy server, a deadlock, a full disk, or a snapshot that has grown too old.
PASSING = Signs(
    codes={
        "mysql": "1021|1040|1053|1114|1205|1213|1317|1927|2002|2003|2006|2013|2055",
        # 200xx are the client library's, and 109xx and 4xxxx Azure's.
        "mssql": "701|1105|1205|1222|4221|8645|1092[89]|2000[23469]|20017|20047|40197|40501|40613|499(18|19|20)",
        "oracle": "ORA-(00018|00020|00054|00060|0103[34]|01089|01466|01555|01652|0311[34]|03135|08176|12170"
        "|125(14|16|19|20|21|28|37|41|43))|DPY-(4011|600[015])|DPI-10(10|80)",
        "snowflake": "250003|25101[12]|290(408|429|50[0234])|390114",
        "databricks": "408|429|50[0234]|TEMPORARILY_UNAVAILABLE",
        "bigquery": "backendError|internalError|jobBackendError|jobInternalError|(job)?[rR]ateLimitExceeded"
        "|RetryError|TransportError",
    },
    # Connection, rollback, resources, lock not available, operator intervention, system error, ODBC's login timeout.
    states=("08", "40", "53", "55P03", "57", "58", "HYT"),
    words=r"(?i)is locked|set lock|disk I/O|disk is full|out of memory|HTTP Error|timed out|timeout expired"
    r"|connection.{0,30}(closed|lost|reset|refused)|(closed|lost) (the )?connection|SSL SYSCALL|communication error"
    r"|connection time ?out|unreachable|no route to host|name resolution|not known|resolve host|translate host"
    r"|system is (starting|shutting|in recovery|not yet)|too many (clients|connections)|connection slots"
    r"|no more connections|could not connect to snowflake|service is unavailable|error during request to server",
)

# Faults of the statement itself, which quote the query and no row.
STATEMENT = Signs(
    codes={
        "mssql": "102|105|156|195|20[789]|229|230|4104|4145|8120|8156",
        "oracle": "ORA-(009[0-9][0-9]|01031|01456|0304[89])",
        "bigquery": "notFound|accessDenied",
    },
    states=(
        "0A",
        "25",
        "3D",
        "3F",
        "42",
    ),  # unsupported feature, transaction state, catalogue, schema, syntax or access
    words=r"^((Parser|Binder|Catalog|Permission|IO) Error|no such |near .*: syntax error|ambiguous column"
    r"|Unknown column|You have an error in your SQL|Table .* doesn't exist|.*read-only mode|SQL compilation error"
    r"|Syntax error: |Unrecognized name: |Function not found: |No matching signature )",
)

# What a database's own function raises is free text, as with RAISE, SIGNAL, THROW and RAISE_APPLICATION_ERROR.
RAISED = Signs(
    codes={"mysql": "1644", "mssql": r"[5-9]\d{4}|\d{6,}", "oracle": r"ORA-20\d{3}", "databricks": "USER_RAISED.*"},
    states=("P0", "45"),
    words=r"(?!)",
)
