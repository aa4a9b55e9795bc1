-- Run by psql when PostgreSQL first starts. Each role can reach only its own database.
\getenv airflow_password AIRFLOW_DB_PASSWORD
\getenv history_password HISTORY_PASSWORD
\getenv warehouse_password WAREHOUSE_PASSWORD

create role airflow login password :'airflow_password';
create role history login password :'history_password';
create role warehouse login password :'warehouse_password';

create database airflow owner airflow;
create database history owner history;
create database warehouse owner warehouse;
revoke connect on database airflow, history, warehouse from public;
