"""Bedrock's address and signature. botocore finds the credentials, as any AWS tool would."""

from __future__ import annotations

import os
import re
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import replace
from functools import cache
from typing import Any

from backslide.core.errors import EndpointError, UsageError, missing_extra
from backslide.core.providers import PROVIDERS, Provider
from backslide.core.version import ModelSpec
from backslide.targets.http import Endpoint, address_of


def bedrock_endpoint(spec: ModelSpec) -> Endpoint:
    """A Bedrock API key is sent as it is, and needs no botocore."""
    provider = PROVIDERS["bedrock"]
    if not address_of(spec, provider):
        provider = replace(provider, url=f"https://bedrock-runtime.{_region(spec)}.amazonaws.com")
    if spec.api_key_env is not None or os.environ.get(provider.key_env, "").strip():
        return Endpoint(spec, provider)
    return SignedEndpoint(spec, replace(provider, key_env=""))


class SignedEndpoint(Endpoint):
    def __init__(self, spec: ModelSpec, provider: Provider) -> None:
        super().__init__(spec, provider)
        self._aws, self._region = _session(spec), _region(spec)

    def prepare(self) -> None:
        super().prepare()
        try:
            self._credentials()
        except EndpointError as error:
            raise UsageError(str(error)) from None

    def addressed(self, url: str, payload: bytes) -> tuple[Any, dict[str, str]]:
        from yarl import URL

        headers, scope = {"content-type": "application/json"}, ("bedrock", self._region)
        # The signature covers the `%3A` in a model's id, which aiohttp would turn back into `:`.
        return URL(url, encoded=True), _signed(url, headers, payload, self._credentials(), *scope)

    def _credentials(self) -> Any:
        """Temporary ones are renewed here, and each is masked from then on."""
        from botocore.exceptions import BotoCoreError, ClientError, NoCredentialsError

        try:
            if (found := self._aws.get_credentials()) is None:
                raise NoCredentialsError
            current = found.get_frozen_credentials()
        except (BotoCoreError, ClientError, RuntimeError) as error:
            problem = f"{self._spec.name} needs AWS credentials, or AWS_BEARER_TOKEN_BEDROCK"
            raise EndpointError(f"{problem}: {error}", fatal=True) from None
        self.keep_secret(current.secret_key, current.token or "")
        return current


def is_signed(headers: Mapping[str, str]) -> bool:
    return headers.get("authorization", "").startswith("AWS4-")


def signed_again(url: str, headers: Mapping[str, str], body: bytes) -> dict[str, str] | None:
    """An application's headers for another address or body. None unless we have its very key."""
    scope = re.search(r"Credential=([^/]+)/\d+/([\w-]+)/([\w-]+)/", headers["authorization"])
    if not (scope and (found := _credentials_for(scope[1]))):
        return None
    covered = headers["authorization"].partition("SignedHeaders=")[2].partition(",")[0].split(";")
    kept = {name: headers[name] for name in covered if name not in ("host", "x-amz-content-sha256")}
    signed = _signed(url, kept, body, found.get_frozen_credentials(), scope[3], scope[2])
    return {name.lower(): headers[name] for name in headers if name.lower() not in covered} | signed


def _signed(
    url: str, headers: dict[str, str], body: bytes, credentials: Any, service: str, region: str
) -> dict[str, str]:
    from botocore.auth import SigV4Auth
    from botocore.awsrequest import AWSRequest

    request = AWSRequest("POST", url, headers, body)
    SigV4Auth(credentials, service, region).add_auth(request)
    return {name.lower(): value for name, value in request.headers.items()}


@cache
def _credentials_for(access_key: str) -> Any:
    with suppress(Exception):  # botocore may be missing, and has errors of many kinds.
        if (found := _session(ModelSpec("bedrock")).get_credentials()).access_key == access_key:
            return found
    return None


def _region(spec: ModelSpec) -> str:
    if spec.target.startswith("arn:") and (region := "".join(spec.target.split(":")[3:4])):
        return region
    if named := re.search(r"//bedrock-runtime\.([\w-]+)\.amazonaws", spec.base_url or ""):
        return named[1]
    if region := os.environ.get("AWS_REGION") or os.environ.get("AWS_DEFAULT_REGION", ""):
        return region.strip()
    session = _session(spec)
    from botocore.exceptions import BotoCoreError

    try:
        region = session.get_config_variable("region")
    except BotoCoreError as error:
        raise UsageError(f"{spec.name}: {error}") from None
    if not region:
        raise UsageError(f"{spec.name} needs a region: set the environment variable AWS_REGION")
    return str(region)


def _session(spec: ModelSpec) -> Any:
    try:
        import botocore.session
    except ImportError:
        raise missing_extra(spec.name, "bedrock") from None
    return botocore.session.get_session()
