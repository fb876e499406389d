import os

import pytest


@pytest.fixture
def aws(project, server, monkeypatch):
    """Dummy keys, and no place but these variables in which botocore could look for others."""
    variables = {
        "AWS_ACCESS_KEY_ID": "dummy-id",
        "AWS_SECRET_ACCESS_KEY": "dummy-secret",
        "AWS_REGION": "eu-west-1",
        "AWS_EC2_METADATA_DISABLED": "true",
        "AWS_CONFIG_FILE": os.devnull,
        "AWS_SHARED_CREDENTIALS_FILE": os.devnull,
        "BOTO_CONFIG": os.devnull,
        "AWS_ENDPOINT_URL_BEDROCK_RUNTIME": server.url,
    }
    for name, value in variables.items():
        monkeypatch.setenv(name, value)
