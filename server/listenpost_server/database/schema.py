"""Every table. To migrate after changing one: python -m listenpost_server.database.schema "What changed"."""

import sys

from alembic import command
from sqlalchemy import create_engine

from ..agreement import tables as agreement
from ..archives import tables as archives
from ..audits import tables as audits
from ..campaigns import tables as campaigns
from ..exchange import tables as exchange
from ..explore import tables as explore
from ..fleet import tables as fleet
from ..fleet.brokers import tables as brokers
from ..jobs import tables as jobs
from ..operations import tables as operations
from ..people import tables as people
from ..reports import tables as reports
from ..results import tables as results
from ..review import tables as review
from ..rounds import tables as rounds
from ..training import tables as training
from .base import Base
from .migrate import alembic_config

FEATURES = (
    agreement,
    archives,
    brokers,
    campaigns,
    exchange,
    fleet,
    jobs,
    people,
    results,
    review,
    training,
    explore,
    rounds,
    audits,
    reports,
    operations,
)
METADATA = Base.metadata

if __name__ == "__main__":
    with create_engine("sqlite://").begin() as connection:
        command.upgrade(alembic_config(connection), "head")
        command.revision(alembic_config(connection), sys.argv[1], autogenerate=True)
