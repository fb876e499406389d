"""The flags that spread `monitor` and `check` over workers."""

from dataclasses import dataclass
from typing import Annotated

from cyclopts import Group, Parameter, validators

from backslide.engine.workers import Workers


@Parameter(name="*", group=Group.create_ordered("Workers (extra `cluster`)"))
@dataclass(frozen=True, kw_only=True)
class ClusterFlags:
    workers: Annotated[int | None, Parameter(validator=validators.Number(gte=1))] = None
    """Run on this many Dask workers, started on this machine."""
    cluster: str | None = None
    """Run on the Dask scheduler at this address. Its workers must see the same files."""

    def chosen(self) -> Workers | None:
        return Workers(self.workers, self.cluster) if self.workers or self.cluster else None


ONE_PROCESS = ClusterFlags()
