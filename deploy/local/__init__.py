"""The deployment of docker-compose.yml as local processes on 127.0.0.1, for a machine without Docker."""
