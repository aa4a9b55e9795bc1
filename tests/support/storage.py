"""S3-compatible storage on loopback."""

import logging
import os
from contextlib import contextmanager
from dataclasses import dataclass
from unittest import mock

import boto3
from moto.server import ThreadedMotoServer
from s3fs import S3FileSystem

from tests.support.needs import free_port


@dataclass
class Bucket:
    url: str
    environment: dict[str, str]  # what another process needs to reach it


@contextmanager
def s3_server(bucket="monitoring"):
    """While it is open, this process and its children reach this server and no other."""
    port = free_port()
    environment = {
        "AWS_ENDPOINT_URL": f"http://127.0.0.1:{port}",
        "AWS_ENDPOINT_URL_S3": f"http://127.0.0.1:{port}",
        "AWS_ACCESS_KEY_ID": "dummy-key",
        "AWS_SECRET_ACCESS_KEY": "dummy-secret",
        "AWS_DEFAULT_REGION": "us-east-1",
        "AWS_EC2_METADATA_DISABLED": "true",
        "AWS_CONFIG_FILE": os.devnull,
        "AWS_SHARED_CREDENTIALS_FILE": os.devnull,
        "NO_PROXY": "127.0.0.1",
        "no_proxy": "127.0.0.1",
    }
    logging.getLogger("werkzeug").setLevel(logging.ERROR)
    server = ThreadedMotoServer("127.0.0.1", port, verbose=False)
    server.start()
    try:
        with mock.patch.dict(os.environ, environment):
            S3FileSystem.clear_instance_cache()
            client = boto3.Session().client("s3", endpoint_url=environment["AWS_ENDPOINT_URL"])
            client.create_bucket(Bucket=bucket)
            try:
                yield Bucket(f"s3://{bucket}", environment)
            finally:
                # moto keeps its buckets for the life of the process.
                for page in client.get_paginator("list_objects_v2").paginate(Bucket=bucket):
                    for item in page.get("Contents", []):
                        client.delete_object(Bucket=bucket, Key=item["Key"])
                client.close()
    finally:
        S3FileSystem.clear_instance_cache()
        server.stop()
